// The Workloads that we create.
#pragma once

#include <string>
#include <string_view>

#include "quota/pass.h"

namespace quota {

// Identifies all of a plan that a base depends on. A pending base with another is replaced.
std::string PlanHash(const Plan& plan);

// What a base remembers of its plan, so that later edits of the job cannot change a running ledger.
api::StringMap FrozenPlan(const Plan& plan);

// With the name, owner and labels that all our Workloads have, and no spec. `suffix` ends the name.
api::Workload NewWorkload(const Pass& pass, api::Part part, std::string_view suffix);

// A new Workload that asks for the same as `base`.
api::Workload CopyOf(const Pass& pass, const api::Workload& base, api::Part part,
                     std::string_view suffix);

// Whether a base in the job's queue takes one of the queue's spark-kueue/drivers.
bool TakesDriverSlot(const api::Catalog& catalog, std::string_view ns, std::string_view queue);

// REQUIRES: the attempt has a job and a driver, and the executors have been probed.
api::Workload NewBase(const Pass& pass, std::string_view suffix);

}  // namespace quota
