// Kubeflow's SparkApplication. Its operator runs spark-submit for each attempt.
#pragma once

#include "jobs/integration.h"

namespace kubeflow {

inline constexpr api::JobKind kKind{.id = "SparkApplication.sparkoperator.k8s.io",
                                    .api_path = "/apis/sparkoperator.k8s.io/v1beta2",
                                    .name = "SparkApplication",
                                    .short_name = "kubeflow",
                                    .plural = "sparkapplications",
                                    .name_label = "sparkoperator.k8s.io/app-name",
                                    .driver = "driver",
                                    .executor = "executor",
                                    .reruns_on_edit = true};

const jobs::OperatorIntegration& GetIntegration();

}  // namespace kubeflow
