#include "quota/share/yields.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>
#include <tuple>

#include "quota/share/allocation.h"

namespace quota {
namespace {

using Yields = std::map<std::string, Yield>;

// For an evicted job to come back with a new driver and base.
constexpr api::Duration kTimeToRequeue = std::chrono::minutes(1);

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
             const api::Workload& preemptor, const std::vector<WorkloadPtr>& victims)
      : tree_(std::move(tree)), queue_(queue), preemptor_(&preemptor) {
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
    // Nor does one lose for a rank that it is about to shed.
    const bool by_mistake = preemptor_->IsIncrement() && holding.misranked && increment.Leaving();
    const std::int64_t most = by_mistake ? 0 : for_share ? holding.surplus : pod_set.Held();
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
  QuotaTree tree_;
  QuotaTree::Node queue_;
  const api::Workload* preemptor_;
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

std::optional<QuotaTree::Node> QueueOf(const api::QueueConfig& queue_config, const QuotaTree& tree,
                                       const api::Workload& pending) {
  if (pending.Reserved() || pending.Finished() || !pending.active) return std::nullopt;
  const api::LocalQueue* local = queue_config.FindLocalQueue(pending.meta.ns, pending.queue);
  return local == nullptr ? std::nullopt : tree.Find(local->cluster_queue);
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
  const auto queue = QueueOf(queue_config, tree, preemptor);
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

// A Workload that is no increment, with what it holds or would likely be given.
struct Base {
  const api::Workload* workload = nullptr;
  QuotaTree::Node queue = 0;
  QuotaTree::Load load;
};

Base BaseOf(const api::QueueConfig& queue_config, const QuotaTree& tree, QuotaTree::Node queue,
            const api::Workload& workload) {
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
  return {.workload = &workload, .queue = queue, .load = {total.begin(), total.end()}};
}

// Whether its queue is above its quota, with `copies` more of it.
bool Borrows(const QuotaTree& tree, const Base& base, double copies) {
  return std::ranges::any_of(base.load, [&](const auto& each) {
    return tree.Usage(base.queue, each.first) + (each.second * copies) >
           tree.Nominal(base.queue, each.first);
  });
}

// Takes bases out of `tree` as Kueue would reclaim them. Returns their queues.
std::set<QuotaTree::Node> EvictBorrowers(QuotaTree& tree, std::vector<Base> bases) {
  std::erase_if(bases, [&tree](const Base& base) { return !Borrows(tree, base, 0); });
  std::ranges::sort(bases, {}, [](const Base& base) {
    const api::Workload& each = *base.workload;
    const api::Time since = each.Reserved() ? each.Find("QuotaReserved")->since : api::Time::max();
    return std::tuple(each.priority.value, api::Time::max() - since,
                      std::string_view(each.meta.uid));
  });
  std::set<QuotaTree::Node> borrowers;
  for (const Base& base : bases) {
    if (!Borrows(tree, base, 0)) continue;
    borrowers.insert(base.queue);
    tree.Add(base.queue, base.load, -1);
  }
  return borrowers;
}

// The bases of cohorts that have no quota. An evicted one stands in for that of the next attempt.
std::vector<Base> FindWaiting(const api::QueueConfig& queue_config, const QuotaTree& tree,
                              const std::vector<WorkloadPtr>& workloads, api::Time now,
                              std::optional<api::Time>& wake) {
  std::vector<Base> waiting;
  for (const WorkloadPtr& workload : workloads) {
    if (workload->IsIncrement() || workload->Reserved() || !workload->active) continue;
    const api::LocalQueue* local = queue_config.FindLocalQueue(workload->meta.ns, workload->queue);
    const auto queue = local == nullptr ? std::nullopt : tree.Find(local->cluster_queue);
    if (!queue || tree.Root(*queue) == *queue) continue;
    if (workload->Finished()) {
      const api::Time until = workload->Find("Finished")->since + kTimeToRequeue;
      if (!workload->Ours() || !workload->Is("Evicted") || now >= until) continue;
      wake = std::min(wake.value_or(until), until);
    }
    waiting.push_back(BaseOf(queue_config, tree, *queue, *workload));
  }
  std::ranges::stable_sort(waiting, {}, [](const Base& base) {
    const api::Workload& each = *base.workload;
    return std::tuple(!each.awaits_victims, -std::int64_t{each.priority.value}, each.meta.created);
  });
  return waiting;
}

}  // namespace

Truce FindTruce(const api::QueueConfig& queue_config, const std::vector<WorkloadPtr>& workloads,
                api::Time now) {
  Truce truce;
  const auto evicts_bases = [](const api::QueuePolicy& policy) {
    return policy.reclaim_within_cohort == "Any";
  };
  if (std::ranges::none_of(std::views::values(queue_config.cluster_queues), evicts_bases))
    return truce;
  QuotaTree of_bases(queue_config);
  const std::vector<Base> waiting = FindWaiting(queue_config, of_bases, workloads, now, truce.wake);
  if (waiting.empty()) return truce;

  QuotaTree staying = of_bases;
  std::vector<Base> bases;
  for (const WorkloadPtr& workload : workloads) {
    const auto queue = staying.Find(workload->cluster_queue);
    if (!queue || !workload->Reserved() || !workload->active) continue;
    if (!workload->Leaving()) staying.Add(*workload);
    if (!workload->IsIncrement()) bases.push_back(BaseOf(queue_config, staying, *queue, *workload));
  }
  std::vector<const Base*> left;
  for (const Base& base : waiting) {
    if (base.workload->Finished() ||
        (!base.workload->awaits_victims && !staying.Fits(base.queue, base.load))) {
      left.push_back(&base);
      continue;
    }
    staying.Add(base.queue, base.load);
    truce.coming.emplace_back(base.queue, base.load);
    bases.push_back(base);
  }
  for (const Base& base : bases) of_bases.Add(base.queue, base.load);
  const std::set<QuotaTree::Node> borrowers = EvictBorrowers(of_bases, std::move(bases));

  const auto in_cohort = [&of_bases](const std::set<QuotaTree::Node>& queues,
                                     QuotaTree::Node queue) {
    return std::ranges::contains(queues, of_bases.Root(queue),
                                 std::bind_front(&QuotaTree::Root, &of_bases));
  };
  for (const Base* base : left) {
    if (evicts_bases(of_bases.Policy(base->queue)) && !borrowers.contains(base->queue) &&
        in_cohort(borrowers, base->queue) && of_bases.Fits(base->queue, base->load) &&
        Borrows(of_bases, *base, 1)) {
      truce.queues.insert(base->queue);
    }
  }
  std::erase_if(truce.coming,
                [&](const auto& each) { return !in_cohort(truce.queues, each.first); });
  return truce;
}

// An eviction resets admission checks, and a topology keeps the room of pods that were given back.
bool CanBeKept(const api::Workload& workload) {
  const auto is_intact = [&workload](const api::PodSet& pod_set) {
    return pod_set.assignment && !pod_set.assignment->topology &&
           (workload.IsIncrement() || pod_set.reclaimable == 0);
  };
  return workload.Ours() && workload.active && !workload.meta.terminating &&
         workload.checks.empty() && workload.Is("Admitted") &&
         std::ranges::all_of(workload.pod_sets, is_intact);
}

Yields FindYields(const api::QueueConfig& queue_config, const QuotaTree& tree,
                  const std::vector<WorkloadPtr>& workloads, std::vector<Holding> holdings) {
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
                               : QueueOf(queue_config, tree, **preemptor)) {
      yields.merge(Weigh(Preemption(queue_config, tree, *queue, **preemptor, victims), victims,
                         holdings, uid));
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
