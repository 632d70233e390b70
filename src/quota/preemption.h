// Keeping what a preemptor does not need. Kueue evicts a Workload whole, but admits the preemptor
// as soon as enough is given back, and then leaves the rest alone.
#pragma once

#include <optional>

#include "quota/context.h"

namespace quota {

// Runs the attempt on what its Workloads may keep, deletes the executors beyond that, and takes the
// evictions back. Nothing if no Workload gives up a part, or if the base must go.
std::optional<Effects> RunThroughPreemption(const AttemptContext& context);

// Evicts the Workloads that Kueue waits for in vain, because an earlier eviction was taken back.
Effects MakeMissedEvictions(const AttemptContext& context);

}  // namespace quota
