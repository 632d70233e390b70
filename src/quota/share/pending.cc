#include "quota/share/pending.h"

namespace quota {

std::optional<QuotaTree::Node> QueueOf(const api::QueueConfig& queue_config, const QuotaTree& tree,
                                       const api::Workload& workload) {
  const api::LocalQueue* local = queue_config.FindLocalQueue(workload.meta.ns, workload.queue);
  return local == nullptr ? std::nullopt : tree.Find(local->cluster_queue);
}

std::optional<QuotaTree::Node> QueueAwaited(const api::QueueConfig& queue_config,
                                            const QuotaTree& tree, const api::Workload& workload) {
  if (workload.Reserved() || workload.Finished() || !workload.active) return std::nullopt;
  return QueueOf(queue_config, tree, workload);
}

QuotaTree::Load LikelyLoad(const api::QueueConfig& queue_config, const QuotaTree& tree,
                           QuotaTree::Node queue, const api::Workload& workload) {
  std::map<QuotaTree::Column, double> total;
  for (const api::PodSet& pod_set : workload.pod_sets) {
    const QuotaTree::Load load =
        workload.Reserved()
            ? tree.LoadOf(pod_set)
            : tree.LoadOf(pod_set.sized->requests,
                          LikelyFlavors(queue_config, tree.Policy(queue), *pod_set.sized, {}));
    for (const auto& [column, amount] : load)
      total[column] += amount * (workload.Reserved() ? pod_set.Held() : pod_set.count);
  }
  return {total.begin(), total.end()};
}

}  // namespace quota
