#include "quota/pod_update.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"

namespace quota {
namespace {

std::optional<std::string> Disagreement(std::string_view what, const api::StringMap& have,
                                        const api::StringMap& add) {
  for (const auto& [key, value] : add) {
    const auto found = have.find(key);
    if (found == have.end() || found->second == value) continue;
    return fmt::format("{} {} would be both {} and {}", what, key, api::Quote(found->second),
                       api::Quote(value));
  }
  return std::nullopt;
}

std::optional<std::string> Merge(api::PodUpdate& into, const api::PodUpdate& more) {
  auto conflict =
      Disagreement("node selector", into.node_selector, more.node_selector)
          .or_else([&] { return Disagreement("label", into.labels, more.labels); })
          .or_else([&] { return Disagreement("annotation", into.annotations, more.annotations); });
  into.node_selector.insert(more.node_selector.begin(), more.node_selector.end());
  into.labels.insert(more.labels.begin(), more.labels.end());
  into.annotations.insert(more.annotations.begin(), more.annotations.end());
  into.tolerations.insert(into.tolerations.end(), more.tolerations.begin(), more.tolerations.end());
  return conflict;
}

bool IsDnsLabel(std::string_view name) {
  return !name.empty() && name.size() <= 63 && !name.contains('.');
}

}  // namespace

std::expected<api::PodUpdate, Obstacle> FlavorUpdate(const api::Catalog& catalog,
                                                     const api::Assignment& assignment) {
  api::PodUpdate update;
  std::set<std::string_view> merged;
  for (const auto& [resource, name] : assignment.flavors) {
    if (!merged.insert(name).second) continue;
    const api::PodUpdate* flavor = api::Find(catalog.flavors, name);
    if (flavor == nullptr) {
      return std::unexpected(
          Obstacle{.message = fmt::format("ResourceFlavor {} is missing", name)});
    }
    if (auto conflict = Merge(update, *flavor)) {
      return std::unexpected(Obstacle{.message = std::move(*conflict), .lasting = true});
    }
  }
  return update;
}

std::expected<api::PodUpdate, Obstacle> UpdateFor(const api::Catalog& catalog,
                                                  const api::Workload& workload,
                                                  const api::PodSet& pod_set) {
  auto update = FlavorUpdate(catalog, *pod_set.assignment);
  if (!update) return update;
  for (const api::PodUpdate& more : pod_set.updates) {
    if (auto conflict = Merge(*update, more)) {
      return std::unexpected(Obstacle{.message = std::move(*conflict), .lasting = true});
    }
  }
  update->labels[names::kPodSetLabel] = pod_set.name;
  if (workload.queue.size() <= 63) update->labels[names::kLocalQueueLabel] = workload.queue;
  if (IsDnsLabel(workload.cluster_queue)) {
    update->labels[names::kClusterQueueLabel] = workload.cluster_queue;
  }
  update->annotations[names::kWorkloadAnnotation] = workload.meta.name;
  if (!pod_set.assignment->topology) return update;

  // Kueue's ungater looks only at pods with a topology annotation, and finds slices by the first.
  if (pod_set.sized->shape.topology.empty()) {
    update->annotations[names::kUnconstrainedAnnotation] = "true";
  }
  if (const auto first = workload.Annotation(names::kSliceNameAnnotation); !first.empty()) {
    update->annotations[names::kSliceNameAnnotation] = first;
  }
  return update;
}

std::optional<std::string> FindConflict(const api::PodUpdate& update, const api::PodShape& shape,
                                        const api::GatedPod* gated) {
  auto conflict = Disagreement("node selector", shape.node_selector, update.node_selector);
  if (conflict || gated == nullptr) return conflict;
  // Kueue's own marks are overwritten: operator 1.1 puts its Workload's on every pod.
  const auto theirs = [](api::StringMap map) {
    std::erase_if(map,
                  [](const auto& entry) { return entry.first.starts_with("kueue.x-k8s.io/"); });
    return map;
  };
  return Disagreement("label", gated->labels, theirs(update.labels)).or_else([&] {
    return Disagreement("annotation", gated->annotations, theirs(update.annotations));
  });
}

std::optional<api::StringMap> BaseFlavorLabels(const Snapshot& snapshot, const api::Workload& base,
                                               api::Role role, const api::SizedShape& sized) {
  const api::PodSet* pod_set = base.Find(role);
  if (snapshot.settings.allow_other_flavors || pod_set == nullptr || !pod_set->assignment) {
    return std::nullopt;
  }
  const bool alike = std::ranges::all_of(sized.requests, [pod_set](const auto& request) {
    return pod_set->sized->requests.Has(request.first);
  });
  auto update = FlavorUpdate(*snapshot.catalog, *pod_set->assignment);
  if (!alike || !update || FindConflict(*update, sized.shape)) return std::nullopt;
  return std::move(update->node_selector);
}

}  // namespace quota
