#include "webhook/status_hook.h"

#include <utility>

#include "jobs/registry.h"
#include "status/application.h"

namespace webhook {
namespace {

void CarryExecutorFields(const Review& review, const api::Settings& settings, JsonPatch& patch) {
  const status::Application before = status::DecodeApplication(review.old_object);
  const status::Application after = status::DecodeApplication(review.object);
  if (before.operator_writes_fields || after.operator_writes_fields ||
      after.stage == status::Stage::kNoStatus) {
    return;
  }
  const bool starts_over =
      after.attempt != before.attempt || after.stage == status::Stage::kSuspended;

  for (const auto& [field, enabled] : {std::pair<std::string_view, bool>{status::kMaxIdField, true},
                                       {status::kActiveField, settings.executor_counts},
                                       {status::kReadyField, settings.executor_counts},
                                       {status::kStateField, settings.executor_state}}) {
    const api::Json recorded = review.old_object["status"][field];
    if (starts_over) {
      patch.Remove({"status", field});
    } else if (enabled && recorded && !review.object["status"][field]) {
      patch.Set({"status", field}, recorded.Dump());
    }
  }
}

}  // namespace

Verdict MutateStatus(const Review& review, const api::Settings& settings) {
  Verdict verdict{.patch = JsonPatch(review.object)};
  const api::JobKind* kind = jobs::FindKindOf(review.object);
  if (kind == nullptr) return verdict;
  if (kind->has_executor_status) CarryExecutorFields(review, settings, verdict.patch);
  jobs::Of(*kind).MutateStatus({review.object, review.old_object}, verdict.patch);
  return verdict;
}

}  // namespace webhook
