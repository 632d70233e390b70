#include "quota/share/truce.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <tuple>

#include "quota/share/pending.h"

namespace quota {
namespace {

// For an evicted job to come back with a new driver and base.
constexpr api::Duration kTimeToRequeue = std::chrono::minutes(1);

// A Workload that is no increment, with what it holds or would likely be given.
struct Base {
  const api::Workload* workload = nullptr;
  QuotaTree::Node queue = 0;
  QuotaTree::Load load;
};

Base BaseOf(const api::QueueConfig& queue_config, const QuotaTree& tree, QuotaTree::Node queue,
            const api::Workload& workload) {
  return {&workload, queue, LikelyLoad(queue_config, tree, queue, workload)};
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
    const auto queue = QueueOf(queue_config, tree, *workload);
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

}  // namespace quota
