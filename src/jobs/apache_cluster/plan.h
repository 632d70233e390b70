// What a SparkCluster needs from its queue.
#pragma once

#include "quota/plan/explained.h"
#include "spark/standalone.h"

namespace apache_cluster {

// The member of the spec that describes the pods of `role`.
constexpr std::string_view SpecOf(api::Role role) {
  return role == api::Role::kDriver ? "masterSpec" : "workerSpec";
}

spark::WorkerCounts ReadWorkerCounts(api::Json spec, spark::Findings& findings);
spark::FuturePod PodOf(api::Json spec, const spark::Conf& conf, api::Role role);

quota::ExplainedPlan PlanCluster(api::Json object, const quota::PlanOptions& options,
                                 spark::Findings& findings);

}  // namespace apache_cluster
