// Who has a call on the quota that nobody holds.
#pragma once

#include <optional>
#include <vector>

#include "quota/share/claim.h"

namespace quota {

// What each ClusterQueue could still get if all that waits were admitted, for Shares::unwanted.
api::ByName<api::ByName<api::Resources>> FindUnwanted(const api::QueueConfig& queue_config,
                                                      const QuotaTree& tree,
                                                      const std::vector<WorkloadPtr>& workloads,
                                                      const Claims& claims);

// Kueue keeps no room for a preemptor while its victims stop. These jobs would take what is free
// already, and be evicted for it, over and over until the slowest victim has gone.
std::vector<const Claim*> FindInTheWay(const api::QueueConfig& queue_config, const QuotaTree& tree,
                                       const std::vector<WorkloadPtr>& workloads,
                                       const Claims& claims);

// If only some of its waiting executors fit its queue's own quota, and an increment for all would
// go whole: how many. Losing the loan would otherwise take the queue below its quota, and it would
// reclaim in turn, without end.
std::optional<std::int64_t> FitWithoutBorrowing(const QuotaTree& tree, const Claim& claim);

}  // namespace quota
