// How quota grows and shrinks beyond the base. This is the only place that knows whether it does so
// by increments or by Workload slices.
#pragma once

#include <string>
#include <vector>

#include "quota/pass.h"
#include "quota/pools.h"

namespace quota {

struct Need {
  api::Role role = api::Role::kExecutor;
  api::SharedShape sized;
  std::int64_t count = 0;
  // For a resize: the pod that should grow. The room must join its pool, all of it or none.
  PodPtr for_pod;
};

// The fewest of `unit` that cover `wanted`. REQUIRES: it has some of each wanted resource.
std::int64_t CountToCover(const api::Resources& wanted, const api::Resources& unit);

// Counts one more pod of this shape.
void AddNeed(std::vector<Need>& needs, api::Role role, const api::SharedShape& sized);

// Makes the pending Workloads ask for exactly `needs`. Returns why they wait, if Kueue has said.
std::string Ask(Pass& pass, const std::vector<Need>& needs);

// Gives back whole pods of room that have been spare for `linger`, and takes
// them out of the pools.
void GiveBack(Pass& pass, Seating& seating, api::Duration linger);

// Gives back `count` of the pods that a Workload holds quota for.
void Return(Pass& pass, const WorkloadPtr& workload, api::Role role, std::int32_t count);
Note ReturnedNote(const api::Workload& workload, const api::Resources& amount);

// Gets rid of an increment that no pod may use. Unless it was merely preempted, the next request
// waits a while, so that a check that always fails causes no loop.
void Refuse(Pass& pass, const WorkloadPtr& increment, std::optional<Note> note = {});

// The two ways. Each returns why its request waits.
std::string AskByIncrements(Pass& pass, const std::vector<Need>& needs);
std::string AskBySlices(Pass& pass, const std::vector<Need>& needs);

// Kueue's reason for not admitting a Workload; empty until it has given one.
std::string WhyPending(const api::Workload& workload);

}  // namespace quota
