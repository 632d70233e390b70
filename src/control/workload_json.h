// Workloads as the API server takes them.
#pragma once

#include "api/json_writer.h"
#include "api/workload.h"

namespace control {

api::JsonValue NewWorkloadJson(const api::Workload& workload);

// Parts of merge patches.
api::JsonValue StatusChangeJson(const api::Workload& before, const api::Workload& after);
api::JsonValue QueueingJson(const api::Workload& workload);

}  // namespace control
