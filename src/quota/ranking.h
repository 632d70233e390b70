// A job's side of sharing: what it reports to Share, and the priorities that carry its share out.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "quota/context.h"
#include "quota/need.h"

namespace quota {

std::optional<Demand> DemandOf(const AttemptContext& context, const std::vector<Need>& needs);

// Whether room that its executors leave is owed to other jobs.
bool IsAboveShare(const AttemptContext& context);

// Gives a reserved increment of executors the priority that the job's share calls for.
Effects Rank(const AttemptContext& context, const WorkloadPtr& increment);

// What one pending increment may ask for. A count of zero is nothing for now.
struct Bid {
  std::int32_t count = 0;
  std::int32_t priority = 0;
};

// One for each need.
std::vector<Bid> BidsFor(const AttemptContext& context, const std::vector<Need>& needs);

}  // namespace quota
