// The hooks on a job's base Workload, ours or the operator's.
#pragma once

#include <expected>
#include <functional>
#include <memory>

#include "api/queue_config.h"
#include "control/cached_job.h"
#include "webhook/review.h"

namespace webhook {

// The job with this uid, at `generation` or later. Null if it does not exist; an error is a
// message.
using FindOwner =
    std::function<std::expected<std::shared_ptr<const control::CachedJob>, std::string>(
        const api::JobKey& key, std::string_view uid, std::int64_t generation)>;

// Gives a new base the plan's executor count, its ready threshold and our hash.
Verdict ShapeBase(const Review& review, const FindOwner& find_owner,
                  const api::QueueConfig& queue_config);

// Refuses a base whose counts or hash disagree.
Verdict CheckBase(const Review& review, const FindOwner& find_owner);

}  // namespace webhook
