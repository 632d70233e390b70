#include "quota/share/claim.h"

#include <algorithm>
#include <ranges>

#include "api/names.h"
#include "api/strings.h"

namespace quota {
namespace {

using api::Role;

// The cap on drivers is no measure of a job's size.
void AddToBase(const QuotaTree& tree, const api::Workload& workload, Claim& claim) {
  for (const api::PodSet& pod_set : workload.pod_sets) {
    if (!pod_set.assignment) continue;
    api::Resources each = pod_set.Charge();
    each.Erase(names::kDriversResource);
    for (const auto& [column, amount] : tree.LoadOf(std::move(each), pod_set.assignment->flavors))
      claim.base[column] += amount * pod_set.Held();
  }
}

// Kueue may have admitted some of them since the job reported.
void AddWaiting(const api::QueueConfig& queue_config, const QuotaTree& tree,
                const api::Workload& base, const Demand& demand, Claim& claim) {
  std::vector<std::string_view> preferred;
  if (const api::PodSet* executors = base.Find(Role::kExecutor);
      executors != nullptr && executors->assignment) {
    for (const auto& [resource, flavor] : executors->assignment->flavors)
      preferred.push_back(flavor);
  }
  std::int64_t admitted = std::max<std::int64_t>(0, claim.held - demand.held);
  for (const auto& [sized, count] : demand.waiting) {
    const std::int64_t left = count - std::min(count, admitted);
    admitted -= count - left;
    if (left == 0) continue;
    const api::StringMap flavors =
        LikelyFlavors(queue_config, tree.Policy(claim.queue), *sized, preferred);
    claim.batches.push_back({.load = tree.LoadOf(sized->requests, flavors), .count = left});
    claim.waiting += left;
  }
}

std::optional<Claim> ClaimOf(const api::QueueConfig& queue_config, const QuotaTree& tree,
                             std::vector<WorkloadPtr> workloads, const Demand& demand) {
  std::ranges::sort(workloads, {}, [](const WorkloadPtr& each) {
    return api::ParseOrdinal<std::int64_t>(each->meta.name);
  });
  const auto base = std::ranges::find_if_not(workloads, &api::Workload::IsIncrement);
  const auto queue = base == workloads.end() ? std::nullopt : tree.Find((*base)->cluster_queue);
  if (!queue) return std::nullopt;
  const WorkloadPtr& own_base = *base;
  Claim claim{.job = own_base->job,
              .queue = *queue,
              .priority = demand.priority,
              .base = std::vector<double>(tree.columns()),
              .loses_whole = GoesWhole(*own_base)};
  for (const WorkloadPtr& workload : workloads) {
    const api::PodSet* executors = workload->Find(Role::kExecutor);
    if (!workload->IsIncrement() || executors == nullptr ||
        workload->cluster_queue != own_base->cluster_queue) {
      AddToBase(tree, *workload, claim);
      continue;
    }
    claim.batches.push_back(
        {.increment = workload, .load = tree.LoadOf(*executors), .count = executors->Held()});
    claim.held += executors->Held();
  }
  AddWaiting(queue_config, tree, *own_base, demand, claim);
  return claim;
}

}  // namespace

// An eviction resets admission checks, and a topology keeps the room of pods that were given back.
bool GoesWhole(const api::Workload& workload) {
  return !workload.checks.empty() ||
         std::ranges::any_of(workload.pod_sets, [](const api::PodSet& pod_set) {
           return pod_set.assignment && pod_set.assignment->topology;
         });
}

Claims FindClaims(const api::QueueConfig& queue_config, const QuotaTree& tree,
                  const std::vector<WorkloadPtr>& workloads, const Demands& demands) {
  std::map<api::JobKey, std::vector<WorkloadPtr>> by_job;
  std::set<api::JobKey> preempting;
  for (const WorkloadPtr& workload : workloads) {
    if (workload->awaits_victims && workload->IsIncrement()) preempting.insert(workload->job);
    if (workload->role == api::WorkloadRole::kForeign || !workload->Reserved() || !workload->active)
      continue;
    const auto demand = demands.find(workload->job);
    if (demand == demands.end() ||
        (workload->Ours() && workload->attempt != demand->second.attempt))
      continue;
    by_job[workload->job].push_back(workload);
  }
  Claims claims;
  for (auto& [job, own] : by_job) {
    if (auto claim = ClaimOf(queue_config, tree, std::move(own), demands.at(job))) {
      claim->preempting = preempting.contains(job);
      claims[tree.Root(claim->queue)].push_back(std::move(*claim));
    }
  }
  return claims;
}

}  // namespace quota
