#include "webhook/job_hooks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/names.h"
#include "quota/new_workload.h"
#include "quota/plan.h"
#include "quota/plan/standalone_check.h"
#include "quota/queue_policy.h"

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

// Calls `use` with the place of the label that each role's future pods get.
void ForEachMark(api::JobKind kind, const std::function<void(const JsonPatch::Path&)>& use) {
  for (const Role role : {Role::kDriver, Role::kExecutor}) {
    if (kind == api::JobKind::kApplication) {
      use({"spec", "sparkConf", api::PodLabelKey(role, names::kQueuedLabel)});
    } else {
      use({"spec", api::ClusterSpecName(role), "statefulSetSpec", "template", "metadata", "labels",
           names::kQueuedLabel});
    }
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

void Mark(api::Json object, api::JobKind kind, const api::Settings& settings, JsonPatch& patch) {
  const quota::Plan plan = PlanOf(object, kind, settings);
  if (!plan.errors.empty()) return;
  RecordMode(object, kind, plan, settings, patch);
  ForEachMark(kind, [&patch](const JsonPatch::Path& path) { patch.SetText(path, "true"); });
  if (kind != api::JobKind::kApplication) return;

  patch.SetText({"spec", "sparkConf", api::PodLabelKey(Role::kDriver, names::kAsksForLabel)},
                std::to_string(plan.ready_executors));
  // It would run while the driver waits. Kueue's waitForPodsReady takes its place.
  patch.Set(
      {"spec", "applicationTolerations", "applicationTimeoutConfig", "driverStartTimeoutMillis"},
      "0");
  if (plan.mode == Mode::kElastic && settings.max_pending_pods > 0 &&
      !object["spec"]["sparkConf"][kMaxPendingPods]) {
    patch.SetText({"spec", "sparkConf", kMaxPendingPods},
                  std::to_string(std::max(settings.max_pending_pods, plan.executors.count)));
  }
}

std::string Describe(const api::Job& job) {
  return fmt::format("{} {}/{}", api::KindName(job.kind), job.meta.ns, job.meta.name);
}

std::string CheckQueueChange(const api::Job& before, const api::Job& after,
                             const JobLookups& lookups) {
  if (before.queue.empty() || before.queue == after.queue || before.Terminated()) return {};
  if (after.queue.empty()) {
    return fmt::format(
        "{}: label {} was {} and cannot be removed, because the job's pods depend on it; name "
        "another queue while it waits, or delete the job and submit it without the label",
        Describe(before), names::kQueueLabel, api::Quote(before.queue));
  }
  const auto holds = lookups.holds_quota(before);
  if (holds && !*holds) return {};
  return fmt::format("{}: label {} cannot change from {} to {}, because {}", Describe(before),
                     names::kQueueLabel, api::Quote(before.queue), api::Quote(after.queue),
                     holds ? "the job holds quota there; wait until it ends, or submit it again"
                           : "its Workloads could not be read; try again: " + holds.error());
}

bool ChangesPods(const quota::Plan& before, const quota::Plan& after) {
  return !before.errors.empty() || before.driver.sized != after.driver.sized ||
         quota::PlanHash(before) != quota::PlanHash(after);
}

void WarnOfEdit(const Review& review, const api::Job& before, const api::Settings& settings,
                quota::Plan& plan) {
  if (before.Terminated()) return;
  const bool is_cluster = before.kind == api::JobKind::kCluster;
  if (!before.marked) {
    plan.warnings.emplace_back(
        is_cluster
            ? "StatefulSets that already exist stay outside the queue; create the cluster again to "
              "queue it"
            : "an attempt that has already begun stays outside the queue; the next one is queued");
  } else if (ChangesPods(PlanOf(review.old_object, before.kind, settings), plan)) {
    plan.warnings.emplace_back(
        is_cluster ? "the operator does not pass edits on to StatefulSets that already exist"
                   : "a driver that already exists, even a waiting one, keeps its old conf until "
                     "the next attempt");
  }
}

void CheckPlacement(api::Json application, const JobLookups& lookups, quota::Plan& plan) {
  const auto cluster = quota::StandaloneMaster(application).and_then(lookups.find_cluster);
  if (!cluster) return;
  auto found = quota::CheckPlacement(application, cluster->Root());
  plan.warnings.insert(plan.warnings.end(), found.warnings.begin(), found.warnings.end());
  plan.errors.insert(plan.errors.end(), found.errors.begin(), found.errors.end());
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
    Mark(review.object, *kind, settings, verdict.patch);
  } else {
    // A copy of a queued job, with the label taken off: its pods must not wait for us.
    ForEachMark(*kind, [&verdict](const JsonPatch::Path& path) { verdict.patch.Remove(path); });
  }
  return verdict;
}

Verdict MarkJob(const Review& review, const api::Settings& settings) {
  const auto kind = api::ParseKind(review.kind);
  if (!kind || review.object["metadata"]["labels"][names::kQueueLabel].Text().empty()) return {};
  Verdict verdict{.patch = JsonPatch(review.object)};
  Mark(review.object, *kind, settings, verdict.patch);
  return verdict;
}

Verdict CheckJob(const Review& review, const api::Settings& settings, const api::Catalog& catalog,
                 const JobLookups& lookups) {
  const auto kind = api::ParseKind(review.kind);
  if (!kind) return {};
  api::Job job = api::DecodeJob(review.object, *kind);
  job.meta.ns = review.ns;
  const api::Job before = api::DecodeJob(review.old_object, *kind);
  if (std::string refusal = CheckQueueChange(before, job, lookups); !refusal.empty()) {
    return {.refusal = std::move(refusal)};
  }
  if (!review.object["metadata"]["labels"][names::kQueueLabel]) return {};

  quota::Plan plan = PlanOf(review.object, *kind, settings);
  if (job.queue.empty()) {
    plan.errors.push_back(
        {.message = fmt::format("{}: label {} is empty; name a LocalQueue, or leave the label out",
                                Describe(job), names::kQueueLabel)});
  }
  if (plan.errors.empty() && *kind == api::JobKind::kApplication)
    CheckPlacement(review.object, lookups, plan);
  if (plan.errors.empty() && !job.marked) {
    plan.errors.push_back(
        {.message = fmt::format("{}: its pods would not get the label {}, because the mutating "
                                "webhook admission.spark-kueue "
                                "did not run or was undone; run `kubectl spark-kueue doctor`",
                                Describe(job), names::kQueuedLabel)});
  }
  if (!plan.errors.empty()) {
    std::vector<std::string_view> messages;
    messages.reserve(plan.errors.size());
    for (const quota::Problem& error : plan.errors) messages.push_back(error.message);
    return {.refusal = fmt::format("{}", fmt::join(messages, "\n")),
            .warnings = std::move(plan.warnings)};
  }

  if (review.old_object) WarnOfEdit(review, before, settings, plan);
  for (std::string& risk :
       quota::QueueRisks(catalog, job, plan, settings.operator_makes_workloads)) {
    plan.warnings.push_back(std::move(risk));
  }
  return {.warnings = std::move(plan.warnings)};
}

}  // namespace webhook
