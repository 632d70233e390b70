// What a user should know of a job's queue before the job runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/catalog.h"
#include "api/job.h"
#include "quota/plan.h"

namespace quota {

// Why growth in this ClusterQueue could evict a base, if it could.
std::optional<std::string> FindRiskOfGrowth(const api::Catalog& catalog,
                                            std::string_view cluster_queue, Mode mode);

// What the user should know of the queue's policy before the job runs.
std::vector<std::string> QueueRisks(const api::Catalog& catalog, const api::Job& job,
                                    const Plan& plan);

}  // namespace quota
