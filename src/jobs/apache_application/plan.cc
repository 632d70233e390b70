#include "jobs/apache_application/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "jobs/apache_application/fields.h"
#include "jobs/apache_application/integration.h"
#include "quota/plan/application.h"
#include "quota/plan/keys.h"
#include "spark/allocation.h"
#include "spark/ignored.h"
#include "spark/near_miss.h"

namespace apache_application {
namespace {

using api::Json;
using api::Role;
using spark::Conf;

constexpr char kInitExecutorsField[] = "spec.applicationTolerations.instanceConfig.initExecutors";

// The operator fails an application that does not reach this many executors in time.
std::int32_t InitExecutors(Json spec) {
  const auto count = spec["applicationTolerations"]["instanceConfig"]["initExecutors"].Integer();
  return static_cast<std::int32_t>(
      std::clamp<std::int64_t>(count.value_or(0), 0, std::numeric_limits<std::int32_t>::max()));
}

// By the main resource, as the operator picks it.
spark::Language LanguageOf(api::Json spec) {
  if (!spec["jars"].Text().empty()) return spark::Language::kJvm;
  if (spec["mainClass"].Text() == "org.apache.spark.deploy.PythonRunner" ||
      !spec["pyFiles"].Text().empty()) {
    return spark::Language::kPython;
  }
  return spec["sparkRFiles"].Text().empty() ? spark::Language::kJvm : spark::Language::kR;
}

spark::PodTemplate TemplateOf(Json spec, Role role) {
  const std::string member = fmt::format("{}Spec", api::SparkName(role));
  return {spec[member]["podTemplateSpec"], fmt::format("spec.{}.podTemplateSpec", member)};
}

void CheckTemplateFile(const Conf& conf, const spark::FuturePod& pod, std::string_view role,
                       const quota::PlanOptions& options) {
  const std::string key = fmt::format("spark.kubernetes.{}.podTemplateFile", role);
  if (!conf.Has(key)) return;
  // The value is left out: it may be a URL with a token in it.
  if (pod.from.json) {
    conf.findings().Warn(
        fmt::format("the operator ignores {}, because {} is set", key, pod.from.path));
  } else if (options.operator_makes_workloads) {
    conf.findings().Refuse(
        key, fmt::format("spec.sparkConf[{}] is set, but this operator fails a queued application "
                         "whose template is only a file; move the template to {}",
                         key, pod.from.path));
  } else {
    conf.findings().Warn(
        fmt::format("{} cannot be read from here, so the real pods will set the charge; to have it "
                    "counted now, move the template to {}",
                    key, pod.from.path));
  }
}

}  // namespace

quota::ExplainedPlan PlanApplication(Json object, const quota::PlanOptions& options,
                                     spark::Findings& findings) {
  quota::CheckMetadata(object, {}, findings);
  const Conf conf = apache::ConfOf(object, findings);
  spark::WarnOfNearMisses(conf);
  const Json spec = object["spec"];
  CheckApplicationFields(object, conf);
  const spark::Master::Kind master = spark::MasterOf(conf).kind;
  const bool executor_pods = master == spark::Master::Kind::kKubernetes;
  const auto check = [&](const spark::FuturePod& pod, Role role) {
    CheckTemplateFile(conf, pod, api::SparkName(role), options);
    if (master == spark::Master::Kind::kStandalone) WarnOfMissingSecret(conf, pod);
  };
  quota::ExplainedPlan explained =
      quota::PlanApplication({.object = object,
                              .kind = kKind,
                              .conf = conf,
                              .language = LanguageOf(spec),
                              .driver = TemplateOf(spec, Role::kDriver),
                              .executor = TemplateOf(spec, Role::kExecutor),
                              .labels = {{"spark.operator/name", "spark-kubernetes-operator"}},
                              .floor = {InitExecutors(spec), kInitExecutorsField},
                              .finish = check},
                             options);
  if (executor_pods) WarnOfInstanceConfig(spec, spark::ReadAllocation(conf), conf);
  if (const std::int32_t init = InitExecutors(spec);
      init > explained.most_executors.value_or(init)) {
    conf.findings().Warn(
        fmt::format("{} is {}, but there will be at most {} executor pods, so the operator will "
                    "time the application out; lower it",
                    kInitExecutorsField, init, *explained.most_executors));
  }
  // Last, so that a pile of leftover keys does not crowd out the other warnings.
  spark::WarnOfIgnoredKeys(conf, executor_pods);
  return explained;
}

}  // namespace apache_application
