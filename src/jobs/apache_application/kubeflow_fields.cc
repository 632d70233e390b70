#include "jobs/apache_application/kubeflow_fields.h"

#include <fmt/format.h>

#include <algorithm>

namespace apache_application {
namespace {

struct Field {
  std::string_view name;
  std::string_view fix;
};

constexpr Field kFields[] = {
    {"driver",
     "set spark.driver.cores and spark.driver.memory in spec.sparkConf, and the rest in "
     "spec.driverSpec.podTemplateSpec"},
    {"executor",
     "set spark.executor.instances, spark.executor.cores and spark.executor.memory in "
     "spec.sparkConf, and the rest in spec.executorSpec.podTemplateSpec"},
    {"dynamicAllocation", "set spark.dynamicAllocation.* in spec.sparkConf"},
    {"memoryOverheadFactor", "set spark.kubernetes.memoryOverheadFactor in spec.sparkConf"},
    {"image", "set spark.kubernetes.container.image in spec.sparkConf"},
    {"imagePullPolicy", "set spark.kubernetes.container.image.pullPolicy in spec.sparkConf"},
    {"imagePullSecrets", "set spark.kubernetes.container.image.pullSecrets in spec.sparkConf"},
    {"nodeSelector", "set spark.kubernetes.node.selector.* in spec.sparkConf"},
    {"hadoopConf", "set spark.hadoop.* in spec.sparkConf"},
    {"deps", "set spark.jars, spark.jars.packages or spark.files in spec.sparkConf"},
    {"mainApplicationFile", "use spec.jars, spec.pyFiles or spec.sparkRFiles"},
    {"arguments", "use spec.driverArgs"},
    {"sparkVersion", "use spec.runtimeVersions.sparkVersion"},
    {"restartPolicy", "use spec.applicationTolerations.restartConfig"},
    {"timeToLiveSeconds", "use spec.applicationTolerations.ttlAfterStopMillis"},
    {"volumes", "put them in the podTemplateSpec of spec.driverSpec and spec.executorSpec"},
    {"type", "remove it"},
    {"mode", "remove it"},
    {"pythonVersion", "remove it"},
    {"batchScheduler", "remove it"},
};

}  // namespace

bool IsKubeflowField(std::string_view field) {
  return std::ranges::contains(kFields, field, &Field::name);
}

void RefuseKubeflowFields(api::Json spec, spark::Findings& findings) {
  for (const auto& [name, fix] : kFields) {
    if (!spec[name]) continue;
    findings.Refuse(fmt::format("spec.{}", name),
                    fmt::format("spec.{} is a field of Kubeflow's operator (sparkoperator.k8s.io), "
                                "and does nothing under spark.apache.org; {}",
                                name, fix));
  }
}

}  // namespace apache_application
