// What passes from one attempt to the next. Kueue keeps a Job's backoff, execution time and
// deactivation on one Workload, but every attempt of ours has a base of its own.
#pragma once

#include <optional>

#include "quota/context.h"

namespace quota {

// Says why, if the next attempt must not start yet: a deactivated base holds it back, and an
// evicted one passes on its backoff.
std::optional<Effects> HeldByEarlierAttempt(const AttemptContext& context);

// Moves the requeue count and execution time of an evicted or failed attempt to this one's base,
// and then deletes the finished Workloads of earlier attempts.
Effects CarryOver(const AttemptContext& context);

// Deletes a job that Kueue deactivated long enough ago, if the admin wants that.
Effects ApplyRetention(const AttemptContext& context, const api::Workload& base);

}  // namespace quota
