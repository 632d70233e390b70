// Released pods that no usable grant covers: those of an evicted increment, and those that got
// past the gate or grew while no replica answered.
#pragma once

#include "quota/pass.h"
#include "quota/pools.h"

namespace quota {

// Most pods are gone by then, and their Workload goes back whole, in one write.
inline constexpr api::Duration kUsualStop = std::chrono::seconds(1);

// Seats them in spare room where it can. Of the rest, it deletes executors and shrinks a driver:
// at once if a grant is leaving, otherwise past the overdraft deadline. Leaving grants are
// released when none is left. Returns the pods that quota should be asked for meanwhile.
std::vector<PodPtr> SettleUnseated(Pass& pass, Seating& seating, api::Role role);

// Takes room in `pool` for the pod, marks it, and opens its gate if it has one.
void Release(Pass& pass, Pool& pool, const PodPtr& pod, std::optional<Note> note = {});

}  // namespace quota
