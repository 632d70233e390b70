#include "webhook/job_validation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "api/names.h"
#include "quota/new_workload.h"
#include "quota/plan.h"
#include "quota/plan/standalone_check.h"
#include "quota/queue_risks.h"

namespace webhook {
namespace {

quota::Plan PlanOf(api::Json object, api::JobKind kind, const api::Settings& settings) {
  return quota::MakePlan(object, kind,
                         {.default_mode = quota::ParseMode(settings.default_mode),
                          .operator_makes_workloads = settings.operator_makes_workloads});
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
  for (std::string& risk : quota::QueueRisks(catalog, job, plan)) {
    plan.warnings.push_back(std::move(risk));
  }
  return {.warnings = std::move(plan.warnings)};
}

}  // namespace webhook
