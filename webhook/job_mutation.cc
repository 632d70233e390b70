#include "webhook/job_mutation.h"

#include "api/names.h"
#include "jobs/marks.h"
#include "jobs/registry.h"

namespace webhook {
namespace {

void Mark(const Review& review, const api::JobKind& kind, const api::Settings& settings,
          JsonPatch& patch) {
  const quota::ExplainedPlan explained =
      jobs::ExplainPlan(review.object, kind, jobs::OptionsAtSubmission(settings));
  const quota::Plan& plan = explained.plan;
  if (!plan.errors.empty()) return;
  // Writing the admin's default on the job keeps its mode the same when the default changes.
  if (explained.mode_by_default) {
    patch.SetText({"metadata", "annotations",
                   plan.mode == quota::Mode::kElastic ? names::kElasticAnnotation
                                                      : names::kReserveMaxAnnotation},
                  "true");
  }
  const jobs::Integration& integration = jobs::Of(kind);
  jobs::AddMarks(integration, patch);
  integration.Default({review.object, review.old_object}, plan, settings, patch);
}

}  // namespace

Verdict DefaultQueue(const Review& review, const api::Settings& settings,
                     const api::QueueConfig& queue_config) {
  const api::JobKind* kind = jobs::FindKind(review.kind);
  if (kind == nullptr || review.object["metadata"]["labels"][names::kQueueLabel]) return {};
  Verdict verdict{.patch = JsonPatch(review.object)};
  if (settings.manage_jobs_without_queue_name ||
      queue_config.FindLocalQueue(review.ns, names::kDefaultQueue) != nullptr) {
    verdict.patch.SetText({"metadata", "labels", names::kQueueLabel}, names::kDefaultQueue);
    // The API server may have chosen the hooks to call before the label was there.
    Mark(review, *kind, settings, verdict.patch);
  } else {
    // A copy of a queued job, with the label taken off: its pods must not wait for us.
    if (!jobs::IsMarked(jobs::Of(*kind), review.object)) return {};
    jobs::RemoveMarks(jobs::Of(*kind), verdict.patch);
  }
  return verdict;
}

Verdict MarkJob(const Review& review, const api::Settings& settings) {
  const api::JobKind* kind = jobs::FindKind(review.kind);
  const auto queue_of = [](api::Json job) { return job["metadata"]["labels"][names::kQueueLabel]; };
  // As after `kubectl replace` with the manifest that got the default queue from us.
  const bool lost_default =
      !queue_of(review.object) && queue_of(review.old_object).Text() == names::kDefaultQueue;
  if (kind == nullptr || (queue_of(review.object).Text().empty() && !lost_default)) return {};
  Verdict verdict{.patch = JsonPatch(review.object)};
  if (lost_default) {
    verdict.patch.SetText({"metadata", "labels", names::kQueueLabel}, names::kDefaultQueue);
  }
  Mark(review, *kind, settings, verdict.patch);
  return verdict;
}

}  // namespace webhook
