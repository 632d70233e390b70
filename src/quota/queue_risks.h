// What a user should know of a job's queue before the job runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/job.h"
#include "api/queue_config.h"
#include "quota/plan.h"

namespace quota {

// Why growth in this ClusterQueue could evict a base, if it could.
std::optional<std::string> FindRiskOfGrowth(const api::QueueConfig& queue_config,
                                            std::string_view cluster_queue, Mode mode);

// Why the job would wait until an admin changes something: a queue or priority class that does not
// exist, or quota that can never hold it.
std::vector<std::string> FindObstacles(const api::QueueConfig& queue_config, const api::Job& job,
                                       const Plan& plan);

// What the user should know of the queue's policy before the job runs.
std::vector<std::string> QueueRisks(const api::QueueConfig& queue_config, const api::Job& job,
                                    const Plan& plan);

}  // namespace quota
