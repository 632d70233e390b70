#include "quota/share/free_room.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "quota/share/pending.h"

namespace quota {
namespace {

using Node = QuotaTree::Node;

// The queues that borrow, by their root.
std::map<Node, std::set<Node>> FindBorrowers(const api::QueueConfig& queue_config,
                                             const QuotaTree& tree) {
  std::map<Node, std::set<Node>> borrowers;
  for (const auto& [name, policy] : queue_config.cluster_queues) {
    const Node queue = *tree.Find(name);
    if (!policy.cohort.empty() && tree.BorrowedShares(queue).back() > 0)
      borrowers[tree.Root(queue)].insert(queue);
  }
  return borrowers;
}

}  // namespace

api::ByName<api::ByName<api::Resources>> FindUnwanted(const api::QueueConfig& queue_config,
                                                      const QuotaTree& tree,
                                                      const std::vector<WorkloadPtr>& workloads,
                                                      const Claims& claims) {
  QuotaTree wanted = tree;
  for (const WorkloadPtr& workload : workloads) {
    if (workload->IsIncrement()) continue;
    if (const auto queue = QueueAwaited(queue_config, tree, *workload))
      wanted.Add(*queue, LikelyLoad(queue_config, tree, *queue, *workload));
  }
  for (const Claim& claim : claims | std::views::values | std::views::join) {
    for (const Batch& batch : claim.batches) {
      if (!batch.increment) wanted.Add(claim.queue, batch.load, static_cast<double>(batch.count));
    }
  }
  auto borrowers = FindBorrowers(queue_config, wanted);
  api::ByName<api::ByName<api::Resources>> unwanted;
  for (const auto& [name, policy] : queue_config.cluster_queues) {
    const Node queue = *tree.Find(name);
    auto& by_flavor = unwanted[name] = wanted.Available(queue);
    // Under Any no priority is too low to evict a borrower, should the room go meanwhile.
    const std::set<Node>& in_cohort = borrowers[tree.Root(queue)];
    if (policy.reclaim_within_cohort != "Any" || in_cohort.size() == in_cohort.count(queue))
      continue;
    for (auto& [flavor, amounts] : by_flavor) amounts -= amounts.Positive();
  }
  return unwanted;
}

std::vector<const Claim*> FindInTheWay(const api::QueueConfig& queue_config, const QuotaTree& tree,
                                       const std::vector<WorkloadPtr>& workloads,
                                       const Claims& claims) {
  std::map<std::string_view, std::vector<api::JobKey>> victims_of;
  for (const WorkloadPtr& workload : workloads) {
    if (workload->Leaving()) victims_of[workload->preemptor].push_back(workload->job);
  }
  if (victims_of.empty()) return {};
  QuotaTree promised = tree;
  std::set<api::JobKey> victims;
  for (const WorkloadPtr& workload : workloads) {
    const auto own = victims_of.find(workload->meta.uid);
    if (own == victims_of.end() && !workload->awaits_victims) continue;
    const auto queue = QueueAwaited(queue_config, tree, *workload);
    // It may count on others' victims alone. Then only other queues can get past it.
    if (!queue || (own == victims_of.end() && tree.Root(*queue) == *queue)) continue;
    if (own != victims_of.end()) {
      std::ranges::copy_if(own->second, std::inserter(victims, victims.end()), &api::JobKey::kind);
    }
    for (const auto& [column, amount] : LikelyLoad(queue_config, tree, *queue, *workload))
      promised.Add(*queue, {{column, std::clamp(promised.Available(*queue, column), 0.0, amount)}});
  }
  std::vector<const Claim*> in_the_way;
  for (const Claim& claim : claims | std::views::values | std::views::join) {
    const auto would_take = [&](const Batch& batch) {
      return !batch.increment && tree.Fits(claim.queue, batch.load) &&
             !promised.Fits(claim.queue, batch.load);
    };
    if (!claim.preempting &&
        (victims.contains(claim.job) || std::ranges::any_of(claim.batches, would_take)))
      in_the_way.push_back(&claim);
  }
  return in_the_way;
}

std::optional<std::int64_t> FitWithoutBorrowing(const QuotaTree& tree, const Claim& claim) {
  if (!claim.loses_whole || tree.Root(claim.queue) == claim.queue) return std::nullopt;
  auto pods = static_cast<double>(claim.waiting);
  for (const Batch& batch : claim.batches) {
    if (batch.increment) continue;
    for (const auto& [column, amount] : batch.load)
      pods = std::min(
          pods, (tree.Nominal(claim.queue, column) - tree.Usage(claim.queue, column)) / amount);
  }
  if (pods < 1 || pods >= static_cast<double>(claim.waiting)) return std::nullopt;
  return static_cast<std::int64_t>(pods);
}

}  // namespace quota
