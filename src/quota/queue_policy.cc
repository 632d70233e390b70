#include "quota/queue_policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "api/strings.h"

namespace quota {
namespace {

using ByFlavor = api::ByName<api::Resources>;

std::int64_t Amount(const ByFlavor& amounts, std::string_view flavor, std::string_view resource) {
  const api::Resources* found = api::Find(amounts, flavor);
  return found == nullptr ? 0 : (*found)[resource];
}

// An upper bound on what any cohort could lend.
api::Resources AllShared(const api::Catalog& catalog, std::string_view flavor) {
  api::Resources total;
  const auto add = [&](const api::QueuePolicy& policy) {
    if (const api::Resources* nominal = api::Find(policy.nominal, flavor)) total += *nominal;
  };
  for (const auto& [name, policy] : catalog.cluster_queues) {
    if (!policy.cohort.empty()) add(policy);
  }
  for (const auto& [name, policy] : catalog.cohorts) add(policy);
  return total;
}

void AddUsage(const api::Workload& workload, ByFlavor& usage) {
  for (const api::PodSet& pod_set : workload.pod_sets) {
    if (!pod_set.assignment) continue;
    const api::Resources held = pod_set.sized->requests * pod_set.Held();
    for (const auto& [resource, flavor] : pod_set.assignment->flavors) {
      usage[flavor] += api::Resources{{resource, held[resource]}};
    }
  }
}

bool Fits(const api::Resources& request, const api::QueuePolicy& policy, const ByFlavor& usage) {
  return std::ranges::all_of(request, [&](const auto& entry) {
    return !policy.Covers(entry.first) || std::ranges::any_of(policy.nominal, [&](const auto& on) {
      return entry.second <= on.second[entry.first] - Amount(usage, on.first, entry.first);
    });
  });
}

bool IsGrowth(const api::Workload& workload) {
  return workload.part == api::Part::kIncrement || workload.part == api::Part::kSlice;
}

bool HasWaitedSince(const api::Workload& workload, api::Time before) {
  const api::Condition* reserved = workload.Find("QuotaReserved");
  const api::Condition* requeued = workload.Find("Requeued");
  return !IsGrowth(workload) && workload.active && !workload.meta.terminating &&
         reserved != nullptr && reserved->since <= before &&
         (requeued == nullptr || requeued->status == "True");
}

}  // namespace

std::expected<api::Priority, std::string> ResolvePriority(
    const api::Catalog& catalog, const api::Job& job, const std::vector<api::PodSet>& pod_sets) {
  const auto of = [](const api::ByName<api::PriorityClass>& classes, std::string kind,
                     std::string_view name,
                     std::string_view source) -> std::expected<api::Priority, std::string> {
    const api::PriorityClass* found = api::Find(classes, name);
    if (found == nullptr) {
      return std::unexpected(
          fmt::format("{} is {}, but there is no such {}; create it or name another", source,
                      api::Quote(name), kind));
    }
    return api::Priority{
        .value = found->value, .class_kind = std::move(kind), .class_name = std::string(name)};
  };
  if (const auto name = api::Lookup(job.labels, names::kPriorityClassLabel); !name.empty()) {
    return of(catalog.workload_priority_classes, "WorkloadPriorityClass", name,
              fmt::format("label {}", names::kPriorityClassLabel));
  }
  for (const api::PodSet& pod_set : pod_sets) {
    const std::string& name = pod_set.sized->shape.priority_class;
    // The API server writes the global default into a pod that names no class.
    const api::PriorityClass* known = api::Find(catalog.priority_classes, name);
    if (name.empty() || (known != nullptr && known->global_default)) continue;
    return of(catalog.priority_classes, "PriorityClass", name,
              fmt::format("the {}'s priorityClassName", pod_set.name));
  }
  // Of several defaults, Kubernetes takes the lowest.
  std::optional<api::Priority> lowest;
  for (const auto& [name, found] : catalog.priority_classes) {
    if (!found.global_default || (lowest && lowest->value <= found.value)) continue;
    lowest = {.value = found.value, .class_kind = "PriorityClass", .class_name = name};
  }
  return lowest.value_or(api::Priority());
}

std::optional<std::string> FindBeyondReach(const api::Catalog& catalog,
                                           std::string_view cluster_queue,
                                           const api::StringMap& flavors,
                                           const api::Resources& amount) {
  const api::QueuePolicy* policy = api::Find(catalog.cluster_queues, cluster_queue);
  if (policy == nullptr) return std::nullopt;
  for (const auto& [resource, flavor] : flavors) {
    const api::Resources* nominal = api::Find(policy->nominal, flavor);
    if (nominal == nullptr) continue;
    std::int64_t most = (policy->cohort.empty() ? *nominal : AllShared(catalog, flavor))[resource];
    const api::Resources* limit = api::Find(policy->borrowing_limit, flavor);
    if (limit != nullptr && limit->Has(resource)) {
      most = std::min(most, (*nominal + *limit)[resource]);
    }
    if (amount[resource] <= most) continue;
    return fmt::format("the job would hold {} {}, but ClusterQueue {} gives at most {}", resource,
                       api::FormatAmount(resource, amount[resource]), cluster_queue,
                       api::FormatAmount(resource, most));
  }
  return std::nullopt;
}

std::set<std::string> StarvedQueues(const api::Catalog& catalog,
                                    const std::vector<WorkloadPtr>& workloads, api::Time before) {
  api::ByName<ByFlavor> all;
  api::ByName<ByFlavor> without_increments;
  for (const WorkloadPtr& workload : workloads) {
    if (!workload->Reserved()) continue;
    AddUsage(*workload, all[workload->cluster_queue]);
    if (workload->part == api::Part::kIncrement) continue;
    AddUsage(*workload, without_increments[workload->cluster_queue]);
  }
  std::set<std::string> starved;
  for (const WorkloadPtr& workload : workloads) {
    if (workload->Reserved() || workload->Finished() || !HasWaitedSince(*workload, before))
      continue;
    const api::LocalQueue* local = catalog.FindLocalQueue(workload->meta.ns, workload->queue);
    const api::QueuePolicy* policy = catalog.FindPolicy(workload->meta.ns, workload->queue);
    if (policy == nullptr) continue;
    // One that fits already waits for something else, and must not stop the queue's growth.
    const api::Resources request = workload->Total();
    if (!Fits(request, *policy, all[local->cluster_queue]) &&
        Fits(request, *policy, without_increments[local->cluster_queue])) {
      starved.insert(local->cluster_queue);
    }
  }
  return starved;
}

}  // namespace quota
