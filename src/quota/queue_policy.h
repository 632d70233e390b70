// What a queue's settings mean for a job.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "api/job.h"
#include "api/queue_config.h"

namespace quota {

// In Kueue's order: the job's WorkloadPriorityClass, the one named default, the first pod set's
// PriorityClass, the global default, 0. The error names a missing class.
std::expected<api::Priority, std::string> ResolvePriority(const api::QueueConfig& queue_config,
                                                          const api::Job& job,
                                                          const std::vector<api::PodSet>& pod_sets);

// The first resource of which the ClusterQueue could never give `amount` on these flavors, even
// by borrowing, in words.
std::optional<std::string> FindBeyondReach(const api::QueueConfig& queue_config,
                                           std::string_view cluster_queue,
                                           const api::StringMap& flavors,
                                           const api::Resources& amount);

}  // namespace quota
