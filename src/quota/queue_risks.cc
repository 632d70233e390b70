#include "quota/queue_risks.h"

#include <fmt/format.h>

namespace quota {

std::optional<std::string> FindRiskOfGrowth(const api::Catalog& catalog,
                                            std::string_view cluster_queue, Mode mode) {
  const api::QueuePolicy* policy = api::Find(catalog.cluster_queues, cluster_queue);
  if (mode != Mode::kElastic || policy == nullptr || policy->cohort.empty() ||
      policy->reclaim_within_cohort != "Any") {
    return std::nullopt;
  }
  return fmt::format(
      "ClusterQueue {} has reclaimWithinCohort: Any, so this job's growth can evict another "
      "queue's drivers; use LowerPriority",
      cluster_queue);
}

std::vector<std::string> QueueRisks(const api::Catalog& catalog, const api::Job& job,
                                    const Plan& plan) {
  const api::LocalQueue* local = catalog.FindLocalQueue(job.meta.ns, job.queue);
  if (local == nullptr) {
    return {fmt::format("LocalQueue {} does not exist in namespace {}; the job waits until it does",
                        api::Quote(job.queue), job.meta.ns)};
  }
  std::vector<std::string> risks;
  if (auto risk = FindRiskOfGrowth(catalog, local->cluster_queue, plan.mode))
    risks.push_back(std::move(*risk));
  return risks;
}

}  // namespace quota
