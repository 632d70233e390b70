// Where an admission puts pods: the node labels, tolerations and marks that go with it.
#pragma once

#include <expected>
#include <optional>
#include <string>

#include "quota/settle.h"

namespace quota {

struct Obstacle {
  std::string message;
  bool lasting = false;  // A conflict, and not a flavor that the cache has yet to show.
};

// What the flavors of a grant add to its pods.
std::expected<api::PodUpdate, Obstacle> FlavorUpdate(const api::Catalog& catalog,
                                                     const api::Assignment& assignment);

// What the flavors and admission checks of a grant add to its pods.
std::expected<api::PodUpdate, Obstacle> UpdateFor(const api::Catalog& catalog,
                                                  const api::Workload& workload,
                                                  const api::PodSet& pod_set);

// The key that the update and the pod give different values, in words.
std::optional<std::string> FindConflict(const api::PodUpdate& update, const api::PodShape& shape,
                                        const api::GatedPod* gated = nullptr);

// The node labels that keep pods of this shape on the base's flavors. None if they may, or must,
// go elsewhere: a GPU executor cannot stay on a flavor without GPUs.
std::optional<api::StringMap> BaseFlavorLabels(const Snapshot& snapshot, const api::Workload& base,
                                               api::Role role, const api::SizedShape& sized);

}  // namespace quota
