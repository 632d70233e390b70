#include "quota/share/yields.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "quota/share/allocation.h"
#include "quota/share/pending.h"

namespace quota {
namespace {

using Yields = std::map<std::string, Yield>;

Yield KeepingAll(const api::Workload& workload, const std::string& preemptor) {
  return {.job = workload.job,
          .preemptor = preemptor,
          .held = workload.HeldExecutors(),
          .keep = workload.HeldExecutors()};
}

Yield Whole(const api::Workload& workload, const std::string& preemptor) {
  return {.job = workload.job, .preemptor = preemptor, .whole = true};
}

// The room that one pending Workload needs, as its victims give theirs up.
class Preemption {
 public:
  Preemption(const api::QueueConfig& queue_config, QuotaTree tree, QuotaTree::Node queue,
             const api::Workload& preemptor, const std::vector<WorkloadPtr>& victims,
             const Demands& demands = {})
      : tree_(std::move(tree)), queue_(queue), preemptor_(&preemptor) {
    if (const auto demand = demands.find(preemptor.job); demand != demands.end())
      job_priority_ = demand->second.priority;
    std::vector<std::string_view> freed;
    for (const WorkloadPtr& victim : victims) {
      for (const api::PodSet& pod_set : victim->pod_sets) {
        if (pod_set.assignment)
          std::ranges::copy(std::views::values(pod_set.assignment->flavors),
                            std::back_inserter(freed));
      }
    }
    for (const api::PodSet& pod_set : preemptor.pod_sets) {
      const api::StringMap flavors =
          LikelyFlavors(queue_config, tree_.Policy(queue), *pod_set.sized, freed);
      for (const auto& [column, amount] : tree_.LoadOf(pod_set.sized->requests, flavors)) {
        needed_[column] += amount * (pod_set.count - pod_set.reclaimable);
      }
    }
  }

  [[nodiscard]] bool Fits() const { return tree_.Fits(queue_, {needed_.begin(), needed_.end()}); }

  void Remove(const api::Workload& workload) { tree_.Add(workload, -1); }

  // Takes what helps of an increment, but at least `least` pods. With `for_base` they go in
  // the place of a base.
  void Take(const Holding& holding, std::int32_t least, bool for_base = false) {
    const api::Workload& increment = *holding.increment;
    const api::PodSet& pod_set = increment.pod_sets.front();
    const QuotaTree::Node queue = *tree_.Find(increment.cluster_queue);
    const QuotaTree::Load load = tree_.LoadOf(pod_set);
    // Where our own request preempts for a share, no job goes below its share. Kueue then goes on
    // to the next surplus.
    const bool for_share = preemptor_->IsIncrement() && holding.surplus > 0;
    const std::int64_t most = IsMistake(holding, queue) ? 0
                              : for_share               ? holding.surplus
                                                        : pod_set.Held();
    // Another queue would reclaim what it gave of its own quota. So it gives none to let Kueue
    // admit more of our request than it preempted for, nor to spare a base.
    const bool only_borrowed = queue != queue_ && (preemptor_->IsIncrement() || for_base);
    const auto helps = [&](const auto& each) {
      const QuotaTree::Column column = each.first;
      return needed_.contains(column) && needed_.at(column) > tree_.Available(queue_, column) &&
             (!only_borrowed || tree_.Usage(queue, column) > tree_.Nominal(queue, column));
    };
    std::int32_t count = 0;
    for (; count < most && (count < least || std::ranges::any_of(load, helps)); ++count)
      tree_.Add(queue, load, -1);
    if (count == 0 && least == 0) return;
    Yield& yield = yields[increment.meta.uid] = KeepingAll(increment, preemptor_->meta.uid);
    yield.keep -= count;
    yield.spares_a_base = !increment.Leaving();
  }

  Yields yields;

 private:
  // Whether our request took it by ranks that are out of date: its own, or the victim's. Kueue may
  // evict for a rank that the victim has shed since it was chosen.
  [[nodiscard]] bool IsMistake(const Holding& holding, QuotaTree::Node queue) const {
    const api::Workload& victim = *holding.increment;
    if (!preemptor_->IsIncrement() || !victim.Leaving()) return false;
    if (holding.misranked) return true;
    if (preemptor_->Find(api::Role::kExecutor) == nullptr) return false;
    if (victim.job == preemptor_->job) return true;
    if (holding.surplus > 0) return false;
    const bool outranked = victim.priority.value < preemptor_->priority.value;
    if (queue == queue_) return !outranked || holding.priority >= job_priority_;
    return !outranked && tree_.Policy(queue_).reclaim_within_cohort != "Any";
  }

  QuotaTree tree_;
  QuotaTree::Node queue_;
  const api::Workload* preemptor_;
  std::int32_t job_priority_ = INT32_MIN;  // Of the preemptor's job.
  std::map<QuotaTree::Column, double> needed_;
};

// Yields for the victims of one preemptor. None while Kueue should be about to admit it as it is.
Yields Weigh(Preemption preemption, const std::vector<WorkloadPtr>& victims,
             const std::vector<Holding>& holdings, const std::string& preemptor) {
  if (preemption.Fits()) return {};
  std::vector<WorkloadPtr> bases;
  std::vector<Holding> evicted;
  for (const WorkloadPtr& victim : victims) {
    const bool runs = std::ranges::contains(holdings, victim, &Holding::increment);
    if (CanBeKept(*victim) && !victim->IsIncrement()) {
      bases.push_back(victim);
    } else if (!CanBeKept(*victim) || !runs) {
      preemption.Remove(*victim);
      preemption.yields[victim->meta.uid] = Whole(*victim, preemptor);
    }
  }
  for (const Holding& holding : holdings) {
    if (std::ranges::contains(victims, holding.increment) && CanBeKept(*holding.increment))
      evicted.push_back(holding);
  }

  // Each gives at least one pod, so that an error in our sums cannot go on for ever.
  Preemption sparing = preemption;
  for (const Holding& holding : evicted) sparing.Take(holding, 1, !bases.empty());
  if (bases.empty()) return std::move(sparing.yields);
  for (const Holding& holding : holdings) {
    const WorkloadPtr& increment = holding.increment;
    if (increment->meta.terminating && !std::ranges::contains(victims, increment))
      sparing.Remove(*increment);
  }
  for (const Holding& holding : holdings) {
    const api::Workload& increment = *holding.increment;
    if (increment.Leaving() || !CanBeKept(increment)) continue;
    if (std::ranges::contains(bases, increment.cluster_queue, &api::Workload::cluster_queue))
      sparing.Take(holding, 0, true);
  }
  const bool spared = sparing.Fits();
  Preemption& chosen = spared ? sparing : preemption;
  for (const WorkloadPtr& base : bases) {
    Yield& yield = chosen.yields[base->meta.uid] =
        spared ? KeepingAll(*base, preemptor) : Whole(*base, preemptor);
    yield.waits = spared;
    if (!spared) preemption.Remove(*base);
  }
  if (!spared) {
    for (const Holding& holding : evicted) preemption.Take(holding, 1);
  }
  return std::move(chosen.yields);
}

bool MayPreempt(const QuotaTree& tree, QuotaTree::Node queue, const api::Workload& preemptor,
                const api::Workload& victim) {
  const auto theirs = tree.Find(victim.cluster_queue);
  const bool outranks = victim.priority.value < preemptor.priority.value;
  const api::QueuePolicy& policy = tree.Policy(queue);
  if (theirs == queue) return outranks && Preempts(policy.within_queue);
  if (!theirs || tree.Root(*theirs) != tree.Root(queue)) return false;
  return Preempts(policy.reclaim_within_cohort) &&
         (outranks || policy.reclaim_within_cohort == "Any") &&
         tree.BorrowedShares(*theirs).back() > 0;
}

// Kueue 0.17 evicts a Workload again only if its scheduler saw the last eviction. If we took that
// back sooner, it goes on choosing the Workload, does nothing, and blocks the queue. This is the
// one that it would choose first.
WorkloadPtr FindMissedVictim(const api::QueueConfig& queue_config, const QuotaTree& tree,
                             const std::vector<WorkloadPtr>& workloads,
                             const api::Workload& preemptor) {
  const auto queue = QueueAwaited(queue_config, tree, preemptor);
  if (!queue) return nullptr;
  std::vector<WorkloadPtr> kept;
  for (const WorkloadPtr& workload : workloads) {
    const api::Condition* evicted = workload->Find("Evicted");
    if (evicted == nullptr || evicted->reason != kQuotaKept || !workload->Usable()) continue;
    if (MayPreempt(tree, *queue, preemptor, *workload)) kept.push_back(workload);
  }
  if (kept.empty() || Preemption(queue_config, tree, *queue, preemptor, kept).Fits())
    return nullptr;
  return std::ranges::min(kept, {}, [&](const WorkloadPtr& each) {
    return std::tuple(!each->IsIncrement(), tree.Find(each->cluster_queue) == queue,
                      each->priority.value, api::Time::max() - each->Find("QuotaReserved")->since,
                      std::string_view(each->meta.uid));
  });
}

}  // namespace

bool CanBeKept(const api::Workload& workload) {
  const auto is_intact = [&workload](const api::PodSet& pod_set) {
    return pod_set.assignment && (workload.IsIncrement() || pod_set.reclaimable == 0);
  };
  return workload.Ours() && workload.active && !workload.meta.terminating &&
         workload.Is("Admitted") && !GoesWhole(workload) &&
         std::ranges::all_of(workload.pod_sets, is_intact);
}

Yields FindYields(const api::QueueConfig& queue_config, const QuotaTree& tree,
                  const std::vector<WorkloadPtr>& workloads, const Demands& demands,
                  std::vector<Holding> holdings) {
  std::map<std::string, std::vector<WorkloadPtr>> victims_of;
  for (const WorkloadPtr& workload : workloads) {
    if (workload->Reserved() && workload->active && !workload->preemptor.empty())
      victims_of[workload->preemptor].push_back(workload);
  }
  Yields yields;
  for (const WorkloadPtr& workload : workloads) {
    if (!workload->awaits_victims || victims_of.contains(workload->meta.uid)) continue;
    if (const WorkloadPtr missed = FindMissedVictim(queue_config, tree, workloads, *workload)) {
      (yields[missed->meta.uid] = KeepingAll(*missed, workload->meta.uid)).missed = true;
    }
  }
  if (victims_of.empty()) return yields;
  // In the order to take from them. It must hold still while their pods go.
  std::ranges::sort(holdings, {}, [](const Holding& holding) {
    const api::Meta& meta = holding.increment->meta;
    return std::tuple(holding.priority, api::Time::max() - meta.created,
                      std::string_view(meta.uid));
  });

  for (const auto& [uid, victims] : victims_of) {
    const auto preemptor = std::ranges::find(
        workloads, uid,
        [](const WorkloadPtr& each) -> const std::string& { return each->meta.uid; });
    if (const auto queue = preemptor == workloads.end()
                               ? std::nullopt
                               : QueueAwaited(queue_config, tree, **preemptor)) {
      yields.merge(Weigh(Preemption(queue_config, tree, *queue, **preemptor, victims, demands),
                         victims, holdings, uid));
      continue;
    }
    // It has its room, or needs none any more.
    for (const WorkloadPtr& victim : victims) {
      yields[victim->meta.uid] =
          CanBeKept(*victim) ? KeepingAll(*victim, uid) : Whole(*victim, uid);
    }
  }
  return yields;
}

}  // namespace quota
