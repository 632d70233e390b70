#include "jobs/kubeflow/conf.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/job_kind.h"
#include "spark/allocation.h"

namespace kubeflow {
namespace {

using api::Json;
using spark::Conf;

struct Typed {
  const char* field;
  const char* key;  // With {} for the role.
};

constexpr Typed kOfRole[] = {
    {"cores", "spark.{}.cores"},
    {"coreRequest", "spark.kubernetes.{}.request.cores"},
    {"coreLimit", "spark.kubernetes.{}.limit.cores"},
    {"memory", "spark.{}.memory"},
    {"memoryOverhead", "spark.{}.memoryOverhead"},
    {"image", "spark.kubernetes.{}.container.image"},
    {"javaOptions", "spark.{}.extraJavaOptions"},
    {"serviceAccount", "spark.kubernetes.authenticate.{}.serviceAccountName"},
};

constexpr Typed kOfDynamicAllocation[] = {
    {"enabled", spark::kDynamicKey},
    {"initialExecutors", "spark.dynamicAllocation.initialExecutors"},
    {"minExecutors", spark::kMinExecutorsKey},
    {"maxExecutors", spark::kMaxExecutorsKey},
    {"shuffleTrackingEnabled", "spark.dynamicAllocation.shuffleTracking.enabled"},
    {"shuffleTrackingTimeout", "spark.dynamicAllocation.shuffleTracking.timeout"},
};

void Pass(Json value, std::string_view key, std::string field, Conf& conf) {
  if (!value) return;
  conf.Set(key, value.type() == Json::Type::kString ? value.String() : value.Dump(),
           std::move(field));
}

void PassEach(Json map, std::string_view prefix, std::string_view field, Conf& conf) {
  // A map can be as large as the object, and each Set moves the entries behind it.
  constexpr std::size_t kMostEntries = 1000;
  if (map.Size() > kMostEntries) {
    return conf.findings().Refuse(
        field, fmt::format("{} has {} entries, but at most {} are supported; remove some", field,
                           map.Size(), kMostEntries));
  }
  for (const auto& [key, value] : map.Members())
    Pass(value, fmt::format("{}{}", prefix, key), fmt::format("{}[{}]", field, key), conf);
}

void PassRole(Json spec, std::string_view role, Conf& conf) {
  const Json pod = spec[role];
  const std::string prefix = fmt::format("spark.kubernetes.{}.", role);
  if (!spec["image"].Text().empty())
    Pass(spec["image"], prefix + "container.image", "spec.image", conf);
  for (const auto& [field, key] : kOfRole) {
    if (field == std::string_view("image") && pod[field].Text().empty()) continue;
    Pass(pod[field], fmt::format(fmt::runtime(key), role), fmt::format("spec.{}.{}", role, field),
         conf);
  }
  PassEach(pod["labels"], prefix + "label.", fmt::format("spec.{}.labels", role), conf);
  PassEach(pod["annotations"], prefix + "annotation.", fmt::format("spec.{}.annotations", role),
           conf);

  if (conf.Has(prefix + "podTemplateFile")) {
    conf.findings().Warn(
        fmt::format("the operator replaces {}podTemplateFile with a file of its own; move the "
                    "template to spec.{}.template",
                    prefix, role));
  }
  // Where the template has no such container, Spark takes the first.
  const std::string container = fmt::format("spark-kubernetes-{}", role);
  conf.Erase(prefix + "podTemplateContainerName");
  if (std::ranges::contains(pod["template"]["spec"]["containers"].Items(), container,
                            [](Json each) { return each["name"].Text(); })) {
    conf.Set(prefix + "podTemplateContainerName", container, "the operator's container name");
  }
}

void PassAllocation(Json spec, Conf& conf) {
  // `enabled: false` passes nothing, so sparkConf can still turn it on.
  if (const Json dynamic = spec["dynamicAllocation"]; dynamic["enabled"].IsTrue()) {
    conf.Set("spark.dynamicAllocation.shuffleTracking.enabled", "true", "the operator's default");
    for (const auto& [field, key] : kOfDynamicAllocation)
      Pass(dynamic[field], key, fmt::format("spec.dynamicAllocation.{}", field), conf);
  }
  const Json instances = spec["executor"]["instances"];
  if (conf.Bool(spark::kDynamicKey).value_or(false) && instances.Integer() == 1) {
    // The operator's default, which changes no plan and is not worth a warning.
    conf.Erase(spark::kInstancesKey);
  } else if (instances) {
    Pass(instances, spark::kInstancesKey, "spec.executor.instances", conf);
  } else if (!conf.Bool(spark::kDynamicKey).value_or(false) &&
             conf.Text(spark::kInstancesKey).value_or("").empty()) {
    conf.Set(spark::kInstancesKey, "1", "the default of spec.executor.instances");
  }
}

}  // namespace

Conf ConfOf(Json object, spark::Findings& findings) {
  constexpr char kFactorKey[] = "spark.kubernetes.memoryOverheadFactor";
  const Json spec = object["spec"];
  Conf conf(spec["sparkConf"], spec["sparkVersion"].Text(), findings);
  conf.Erase("spark.master");  // The operator's --master wins.
  if (!conf.Has(kFactorKey) && !spec["memoryOverheadFactor"].Text().empty())
    Pass(spec["memoryOverheadFactor"], kFactorKey, "spec.memoryOverheadFactor", conf);
  Pass(spec["driver"]["kubernetesMaster"], "spark.kubernetes.driver.master",
       "spec.driver.kubernetesMaster", conf);
  for (const api::Role role : {api::Role::kDriver, api::Role::kExecutor})
    PassRole(spec, api::SparkName(role), conf);
  PassEach(spec["nodeSelector"], "spark.kubernetes.node.selector.", "spec.nodeSelector", conf);
  PassAllocation(spec, conf);
  return conf;
}

}  // namespace kubeflow
