// Whether jobs at rest have their shares. It compares pairs of jobs, and uses nothing of Share.
#pragma once

#include <deque>

#include "tests/simulation/promises.h"

namespace sim {

// REQUIRES: one flavor, and each job has executors of one size.
Broken CheckShares(const ApiServer& server, const Kueue& kueue, const std::deque<SparkJob>& jobs);

}  // namespace sim
