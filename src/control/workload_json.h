// Workloads as we write them.
#pragma once

#include <string>

#include "api/workload.h"

namespace control {

std::string NewWorkloadJson(const api::Workload& workload);

// The members of a merge patch that turns the status of `before` into that of `after`.
std::string StatusChangeJson(const api::Workload& before, const api::Workload& after);

// The members of a spec that a waiting Workload may change: the queue and the priority.
std::string QueueingJson(const api::Workload& workload);

}  // namespace control
