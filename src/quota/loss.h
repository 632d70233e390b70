// Who took a Workload's quota, in words that its owner may read.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "quota/attempt.h"

namespace quota {

inline constexpr std::array<std::string_view, 4> kCauses{"priority", "fair-share", "reclaim",
                                                         "other"};

struct Loss {
  std::string_view cause;
  std::string why;  // "Preempted for priority, by job urgent in queue batch". May be empty.
};

// The uid of the Workload that this one makes room for; empty if there is none.
std::string_view PreemptorOf(const Snapshot& snapshot, const api::Workload& victim);

Loss LossOf(const Snapshot& snapshot, const Attempt& attempt, const api::Workload& victim);

}  // namespace quota
