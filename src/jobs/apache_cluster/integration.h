// The Apache operator's SparkCluster: one StatefulSet for the master, and one for the workers.
#pragma once

#include "jobs/apache/job.h"
#include "jobs/integration.h"

namespace apache_cluster {

inline constexpr api::JobKind kKind{.id = "SparkCluster",
                                    .api_path = apache::kApiPath,
                                    .name = "SparkCluster",
                                    .short_name = "sparkcluster",
                                    .plural = "sparkclusters",
                                    .name_label = "spark.operator/spark-cluster-name",
                                    .driver = "master",
                                    .executor = "worker",
                                    .recreates_pods = true,
                                    .has_ordinals = true,
                                    .operator_may_queue = true};

const jobs::OperatorIntegration& GetIntegration();

}  // namespace apache_cluster
