// One seeded history: a few jobs on one queue, with everything going wrong in any order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tests/simulation/controller.h"

namespace sim {

// Checks the promises after every step, and at the end that all has settled. Returns the broken
// promise, with the seed and the steps that led to it.
std::optional<std::string> RunHistory(std::uint64_t seed,
                                      const ReconcileFunction& reconcile = quota::Reconcile);

// Every step of a history. A change that should alter no write must leave it the same.
std::string StepsOf(std::uint64_t seed);

}  // namespace sim
