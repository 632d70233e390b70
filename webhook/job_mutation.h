// The mutating hooks on jobs.
#pragma once

#include "api/queue_config.h"
#include "api/settings.h"
#include "webhook/review.h"

namespace webhook {

// Gives a new job with no queue label the default queue, where there is one.
Verdict DefaultQueue(const Review& review, const api::Settings& settings,
                     const api::QueueConfig& queue_config);

// Marks a queued job's future pods. A job that will be refused is left alone.
Verdict MarkJob(const Review& review, const api::Settings& settings,
                const api::QueueConfig& queue_config = {});

}  // namespace webhook
