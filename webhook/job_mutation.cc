#include "webhook/job_mutation.h"

#include <functional>

#include "api/job.h"
#include "api/names.h"
#include "jobs/apache_application/tolerations.h"
#include "quota/plan.h"

namespace webhook {
namespace {

using api::Role;
using quota::Mode;

constexpr char kMaxPendingPods[] = "spark.kubernetes.allocation.maxPendingPods";

quota::Plan PlanOf(api::Json object, api::JobKind kind, const api::Settings& settings) {
  return quota::MakePlan(object, kind,
                         {.default_mode = quota::ParseMode(settings.default_mode),
                          .operator_makes_workloads = settings.operator_makes_workloads});
}

// Calls `use` with the place and the value of each mark that the job's future pods get. The
// annotation makes Kueue's webhook gate them even while ours does not answer.
void ForEachMark(api::JobKind kind,
                 const std::function<void(const JsonPatch::Path&, std::string_view)>& use) {
  for (const Role role : {Role::kDriver, Role::kExecutor}) {
    if (kind == api::JobKind::kApplication) {
      use({"spec", "sparkConf", api::PodLabelKey(role, names::kQueuedLabel)}, "true");
      use({"spec", "sparkConf", api::PodAnnotationKey(role, names::kSuspendingParentAnnotation)},
          names::kSuspendingParent);
      continue;
    }
    const std::string_view spec = api::ClusterSpecName(role);
    use({"spec", spec, "statefulSetSpec", "template", "metadata", "labels", names::kQueuedLabel},
        "true");
    use({"spec", spec, "statefulSetSpec", "template", "metadata", "annotations",
         names::kSuspendingParentAnnotation},
        names::kSuspendingParent);
  }
}

// Writing the admin's default on the job keeps its mode the same when the default changes.
void RecordMode(api::Json object, api::JobKind kind, const quota::Plan& plan,
                const api::Settings& settings, JsonPatch& patch) {
  const auto annotate = [&patch](std::string_view key) {
    patch.SetText({"metadata", "annotations", key}, "true");
  };
  const bool by_default = !settings.default_mode.empty() && [&] {
    const quota::Plan unaided = quota::MakePlan(object, kind);
    return !unaided.errors.empty() || unaided.mode != plan.mode;
  }();
  if (plan.mode == Mode::kElastic && by_default) annotate(names::kElasticAnnotation);
  // Operator 1.1 fails dynamic allocation without its own annotation. Ours wins over it.
  const bool for_operator = plan.mode == Mode::kElastic && settings.operator_makes_workloads &&
                            kind == api::JobKind::kApplication;
  if (for_operator || (plan.mode == Mode::kReserveMax && by_default))
    annotate(names::kReserveMaxAnnotation);
}

void Mark(const Review& review, api::JobKind kind, const api::Settings& settings,
          JsonPatch& patch) {
  const api::Json object = review.object;
  const quota::Plan plan = PlanOf(object, kind, settings);
  if (!plan.errors.empty()) return;
  RecordMode(object, kind, plan, settings, patch);
  ForEachMark(kind, std::bind_front(&JsonPatch::SetText, &patch));
  if (kind != api::JobKind::kApplication) return;

  patch.SetText({"spec", "sparkConf", api::PodLabelKey(Role::kDriver, names::kAsksForLabel)},
                std::to_string(plan.ready_executors));
  apache_application::KeepTolerations(object, review.old_object, patch);
  if (plan.mode == Mode::kElastic && settings.max_pending_pods > 0 &&
      !object["spec"]["sparkConf"][kMaxPendingPods]) {
    patch.SetText({"spec", "sparkConf", kMaxPendingPods},
                  std::to_string(std::max(settings.max_pending_pods, plan.executors.count)));
  }
}

}  // namespace

Verdict DefaultQueue(const Review& review, const api::Settings& settings,
                     const api::Catalog& catalog) {
  const auto kind = api::ParseKind(review.kind);
  if (!kind || review.object["metadata"]["labels"][names::kQueueLabel]) return {};
  Verdict verdict{.patch = JsonPatch(review.object)};
  if (settings.manage_jobs_without_queue_name ||
      catalog.FindLocalQueue(review.ns, names::kDefaultQueue) != nullptr) {
    verdict.patch.SetText({"metadata", "labels", names::kQueueLabel}, names::kDefaultQueue);
    // The API server may have chosen the hooks to call before the label was there.
    Mark(review, *kind, settings, verdict.patch);
  } else {
    // A copy of a queued job, with the label taken off: its pods must not wait for us.
    if (!api::DecodeJob(review.object, *kind).marked) return {};
    ForEachMark(*kind, [&verdict](const JsonPatch::Path& path, std::string_view /*value*/) {
      verdict.patch.Remove(path);
    });
  }
  return verdict;
}

Verdict MarkJob(const Review& review, const api::Settings& settings) {
  const auto kind = api::ParseKind(review.kind);
  const auto queue_of = [](api::Json job) { return job["metadata"]["labels"][names::kQueueLabel]; };
  // As after `kubectl replace` with the manifest that got the default queue from us.
  const bool lost_default =
      !queue_of(review.object) && queue_of(review.old_object).Text() == names::kDefaultQueue;
  if (!kind || (queue_of(review.object).Text().empty() && !lost_default)) return {};
  Verdict verdict{.patch = JsonPatch(review.object)};
  if (lost_default) {
    verdict.patch.SetText({"metadata", "labels", names::kQueueLabel}, names::kDefaultQueue);
  }
  Mark(review, *kind, settings, verdict.patch);
  return verdict;
}

}  // namespace webhook
