// Resizes as requests for quota.
#pragma once

#include <vector>

#include "quota/growth.h"

namespace quota {

// Takes back sizes that a node will not give, and clears wishes that are met or too old.
// Returns the pods whose wish is still open, oldest wish first.
std::vector<PodPtr> ReviewResizes(Pass& pass, api::Role role);

// Applies the wishes that spare room covers. For the rest it sets that room aside and returns what
// is missing.
std::vector<Need> ServeWishes(Pass& pass, Seating& seating, const std::vector<PodPtr>& pods);

}  // namespace quota
