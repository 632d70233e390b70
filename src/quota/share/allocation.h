// Deals out a cohort's room for executors from scratch, one pod at a time.
//
// Each queue first gets its nominal quota, and then borrows by weight. Within a queue the next pod
// goes to the job of highest priority, and among equals to the one whose dominant share would then
// be least. A tie goes to the pod that has quota now, so that nothing moves without need.
#pragma once

#include <cstdint>
#include <vector>

#include "quota/share/claim.h"

namespace quota {

// For each claim, how many pods of each of its batches get quota.
using Allocation = std::vector<std::vector<std::int64_t>>;

// `tree` has all that is in use now, the claims' increments included.
Allocation FairAllocation(const QuotaTree& tree, const std::vector<Claim>& claims);

// The nearest to that which preemption can reach: a queue keeps what no policy lets another take.
Allocation ReachableAllocation(const QuotaTree& tree, std::vector<Claim> claims,
                               const Allocation& fair);

bool Preempts(std::string_view policy);

}  // namespace quota
