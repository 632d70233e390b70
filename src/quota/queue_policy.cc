#include "quota/queue_policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "api/strings.h"

namespace quota {
namespace {

// An upper bound on what any cohort could lend.
api::Resources AllShared(const api::QueueConfig& queue_config, std::string_view flavor) {
  api::Resources total;
  const auto add = [&](const api::QueuePolicy& policy) {
    if (const api::Resources* nominal = api::Find(policy.nominal, flavor)) total += *nominal;
  };
  for (const auto& [name, policy] : queue_config.cluster_queues) {
    if (!policy.cohort.empty()) add(policy);
  }
  for (const auto& [name, policy] : queue_config.cohorts) add(policy);
  return total;
}

}  // namespace

std::expected<api::Priority, std::string> ResolvePriority(
    const api::QueueConfig& queue_config, const api::Job& job,
    const std::vector<api::PodSet>& pod_sets) {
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
    return of(queue_config.workload_priority_classes, "WorkloadPriorityClass", name,
              fmt::format("label {}", names::kPriorityClassLabel));
  }
  if (queue_config.workload_priority_classes.contains(names::kDefaultPriorityClass)) {
    return of(queue_config.workload_priority_classes, "WorkloadPriorityClass",
              names::kDefaultPriorityClass, {});
  }
  for (const api::PodSet& pod_set : pod_sets) {
    const std::string& name = pod_set.sized->shape.priority_class;
    // The API server writes the global default into a pod that names no class.
    const api::PriorityClass* known = api::Find(queue_config.priority_classes, name);
    if (name.empty() || (known != nullptr && known->global_default)) continue;
    return of(queue_config.priority_classes, "PriorityClass", name,
              fmt::format("the {}'s priorityClassName", pod_set.name));
  }
  // Of several defaults, Kubernetes takes the lowest.
  std::optional<api::Priority> lowest;
  for (const auto& [name, found] : queue_config.priority_classes) {
    if (!found.global_default || (lowest && lowest->value <= found.value)) continue;
    lowest = {.value = found.value, .class_kind = "PriorityClass", .class_name = name};
  }
  return lowest.value_or(api::Priority());
}

std::optional<std::string> FindBeyondReach(const api::QueueConfig& queue_config,
                                           std::string_view cluster_queue,
                                           const api::StringMap& flavors,
                                           const api::Resources& amount) {
  const api::QueuePolicy* policy = api::Find(queue_config.cluster_queues, cluster_queue);
  if (policy == nullptr) return std::nullopt;
  for (const auto& [resource, flavor] : flavors) {
    const api::Resources* nominal = api::Find(policy->nominal, flavor);
    if (nominal == nullptr) continue;
    std::int64_t most =
        (policy->cohort.empty() ? *nominal : AllShared(queue_config, flavor))[resource];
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

}  // namespace quota
