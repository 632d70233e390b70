// spark-submit in cluster mode, with no operator. The driver pod is the job.
#pragma once

#include "api/names.h"
#include "jobs/integration.h"

namespace spark_submit {

inline constexpr api::JobKind kKind{.id = "SparkSubmit",
                                    .object = api::JobKind::Object::kDriverPod,
                                    .api_path = "/api/v1",
                                    .name = "Pod",
                                    .short_name = "spark-submit",
                                    .plural = "pods",
                                    .name_label = names::kDriverPodKey,
                                    .driver = "driver",
                                    .executor = "executor"};

const jobs::Integration& GetIntegration();

}  // namespace spark_submit
