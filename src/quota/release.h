// Letting gated executors into spare room.
//
// Under dynamic allocation Spark writes off a surplus pending executor, but may lack the right to
// delete it. Such a pod would count as demand for ever, and as a failure if it started. So one that
// is old enough to have been written off is deleted, and Spark makes it again if it still wants it.
#pragma once

#include <vector>

#include "quota/context.h"
#include "quota/pools.h"

namespace quota {

struct Releases {
  Effects effects;
  std::int64_t waiting = 0;    // The executors that found no room.
  std::vector<PodPtr> demand;  // Those, and any that Spark is about to make again.
};

Releases ReleaseExecutors(const AttemptContext& context, Pools& pools);
// Only the deleting, for a job whose executors exist before its base is admitted.
Effects RenewWaitingExecutors(const AttemptContext& context);

}  // namespace quota
