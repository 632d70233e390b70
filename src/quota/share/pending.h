// Where Kueue would put a Workload that has no quota yet.
#pragma once

#include <optional>

#include "quota/share/quota_tree.h"

namespace quota {

// The ClusterQueue behind its LocalQueue.
std::optional<QuotaTree::Node> QueueOf(const api::QueueConfig& queue_config, const QuotaTree& tree,
                                       const api::Workload& workload);
// The same, but only while it waits there.
std::optional<QuotaTree::Node> QueueAwaited(const api::QueueConfig& queue_config,
                                            const QuotaTree& tree, const api::Workload& workload);

// What all its pods hold, or would likely be given.
QuotaTree::Load LikelyLoad(const api::QueueConfig& queue_config, const QuotaTree& tree,
                           QuotaTree::Node queue, const api::Workload& workload);

}  // namespace quota
