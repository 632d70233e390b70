// Kubeflow's operator has a SparkApplication too, with other fields. Under spark.apache.org they do
// nothing, so the job would run, and be charged, at Spark's default size.
#pragma once

#include <string_view>

#include "api/json.h"
#include "spark/findings.h"

namespace apache_application {

// Whether `field` of a SparkApplication's spec is Kubeflow's alone.
bool IsKubeflowField(std::string_view field);

// Refuses each, and says what to write instead.
void RefuseKubeflowFields(api::Json spec, spark::Findings& findings);

}  // namespace apache_application
