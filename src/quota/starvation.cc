#include "quota/starvation.h"

#include <algorithm>

#include "quota/pod_update.h"

namespace quota {
namespace {

using ByFlavor = api::ByName<api::Resources>;

void AddUsage(const api::Workload& workload, ByFlavor& usage) {
  for (const api::PodSet& pod_set : workload.pod_sets) {
    if (!pod_set.assignment) continue;
    const api::Resources held = pod_set.sized->requests * pod_set.Held();
    for (const auto& [resource, flavor] : pod_set.assignment->flavors) {
      usage[flavor] += api::Resources{{resource, held[resource]}};
    }
  }
}

// What the Workload would take of each flavor, if it fits beside `usage`. The resources that a
// flavor lists form a group, and a pod set takes a whole group from one flavor.
std::optional<ByFlavor> Assign(const api::QueueConfig& queue_config, const api::QueuePolicy& policy,
                               const api::Workload& workload, ByFlavor usage) {
  ByFlavor taken;
  for (const api::PodSet& pod_set : workload.pod_sets) {
    api::Resources left = pod_set.sized->requests * pod_set.count;
    for (const auto& [flavor, nominal] : policy.nominal) {
      const api::PodUpdate* update = api::Find(queue_config.flavors, flavor);
      if (update == nullptr || FindConflict(*update, pod_set.sized->shape)) continue;
      api::Resources group;
      for (const auto& [resource, amount] : nominal) group.Set(resource, left[resource]);
      if (!group.FitsIn(nominal - usage[flavor])) continue;
      usage[flavor] += group;
      taken[flavor] += group;
      left -= group;
    }
    const auto covered = [&policy](const auto& entry) { return policy.Covers(entry.first); };
    if (std::ranges::any_of(left.Positive(), covered)) return std::nullopt;
  }
  return taken;
}

bool HasWaitedSince(const api::Workload& workload, api::Time before) {
  const api::Condition* reserved = workload.Find("QuotaReserved");
  const api::Condition* requeued = workload.Find("Requeued");
  const bool is_growth = workload.IsIncrement() || workload.role == api::WorkloadRole::kSlice;
  return !is_growth && !workload.Reserved() && !workload.Finished() && workload.active &&
         !workload.meta.terminating && reserved != nullptr && reserved->since <= before &&
         (requeued == nullptr || requeued->status == "True");
}

}  // namespace

Starved FindStarved(const api::QueueConfig& queue_config, const std::vector<WorkloadPtr>& workloads,
                    api::Time before) {
  api::ByName<ByFlavor> all;
  api::ByName<ByFlavor> without_increments;
  for (const WorkloadPtr& workload : workloads) {
    if (!workload->Reserved()) continue;
    AddUsage(*workload, all[workload->cluster_queue]);
    if (workload->IsIncrement()) continue;
    AddUsage(*workload, without_increments[workload->cluster_queue]);
  }
  Starved starved;
  for (const WorkloadPtr& workload : workloads) {
    if (!HasWaitedSince(*workload, before)) continue;
    const api::QueuePolicy* policy = queue_config.FindPolicy(workload->meta.ns, workload->queue);
    if (policy == nullptr) continue;
    const std::string& queue =
        queue_config.FindLocalQueue(workload->meta.ns, workload->queue)->cluster_queue;
    // One that fits already waits for something else, and must not stop the queue's growth.
    if (Assign(queue_config, *policy, *workload, all[queue])) continue;
    const auto taken = Assign(queue_config, *policy, *workload, without_increments[queue]);
    for (const auto& [flavor, amounts] : taken.value_or(ByFlavor())) {
      const api::Resources free = policy->nominal.at(flavor) - all[queue][flavor];
      for (const auto& [resource, amount] : amounts.Positive()) {
        if (amount > free[resource]) starved.insert({queue, flavor, resource});
      }
    }
  }
  return starved;
}

Starved UsedBy(const Starved& starved, const api::Workload& workload) {
  const api::PodSet* executors = workload.Find(api::Role::kExecutor);
  if (starved.empty() || executors == nullptr || !executors->assignment) return {};
  Starved used;
  for (const auto& [resource, flavor] : executors->assignment->flavors) {
    QuotaKey key{workload.cluster_queue, flavor, resource};
    if (starved.contains(key)) used.insert(std::move(key));
  }
  return used;
}

}  // namespace quota
