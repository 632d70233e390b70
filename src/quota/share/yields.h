// Least loss. Kueue evicts whole Workloads, and may pick a base where executors would do. This
// works out how little its victims can give up for each preemptor to fit.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "quota/share/claim.h"

namespace quota {

// An admitted increment of a running job.
struct Holding {
  WorkloadPtr increment;
  std::int32_t priority = 0;  // Its job's.
  std::int64_t surplus = 0;   // How many of its pods are above the job's share.
  bool misranked = false;     // Its priority is lower than it should be.
};

// The reason of an Evicted condition that we have set to false.
inline constexpr char kQuotaKept[] = "QuotaKept";

// Whether a part of it can stay admitted after an eviction.
bool CanBeKept(const api::Workload& workload);

std::map<std::string, Yield> FindYields(const api::QueueConfig& queue_config, const QuotaTree& tree,
                                        const std::vector<WorkloadPtr>& workloads,
                                        const Demands& demands, std::vector<Holding> holdings);

}  // namespace quota
