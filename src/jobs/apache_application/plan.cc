#include "jobs/apache_application/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "jobs/apache_application/fields.h"
#include "jobs/apache_application/integration.h"
#include "quota/plan/keys.h"
#include "quota/plan/modes.h"
#include "spark/allocation.h"
#include "spark/ignored.h"
#include "spark/near_miss.h"
#include "spark/start_up.h"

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

spark::FuturePod PodOf(Json spec, const Conf& conf, Role role) {
  const std::string member = fmt::format("{}Spec", api::SparkName(role));
  return spark::ApplicationPod(
      {spec[member]["podTemplateSpec"], fmt::format("spec.{}.podTemplateSpec", member)},
      LanguageOf(spec), conf, role);
}

std::string ProbeJson(Json object, Role role, const Conf& conf, const spark::FuturePod& pod) {
  return spark::ProbeJson(object, kKind, role, conf, pod,
                          {{"spark.operator/name", "spark-kubernetes-operator"}});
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

quota::ExplainedPlan PlanWithExecutors(Json object, const Conf& conf,
                                       const quota::PlanOptions& options) {
  const spark::Allocation allocation = spark::ReadAllocation(conf);
  quota::ExplainedPlan explained =
      allocation.dynamic
          ? quota::PlanDynamic(object, allocation, conf,
                               {InitExecutors(object["spec"]), kInitExecutorsField}, options)
          : quota::PlanFixed(allocation, conf);
  WarnOfInstanceConfig(object["spec"], allocation, conf);
  spark::FuturePod executor = PodOf(object["spec"], conf, Role::kExecutor);
  CheckTemplateFile(conf, executor, "executor", options);
  quota::CheckPodMarks(executor, Role::kExecutor, explained.plan.executors.count, conf.findings());
  explained.plan.executor_probe = ProbeJson(object, Role::kExecutor, conf, executor);
  if (spark::IsWorthADryRun(executor))
    explained.templated_pods[executor.from.path] = explained.plan.executor_probe;
  explained.plan.executors.sized = api::Share(std::move(executor.shape));
  explained.executor_terms = std::move(executor.terms);
  explained.slots = std::move(executor.slots);
  return explained;
}

}  // namespace

quota::ExplainedPlan PlanApplication(Json object, const quota::PlanOptions& options,
                                     spark::Findings& findings) {
  quota::CheckMetadata(object, {}, findings);
  const Conf conf = apache::ConfOf(object, findings);
  spark::WarnOfNearMisses(conf);
  const Json spec = object["spec"];
  CheckApplicationFields(object, conf);
  spark::FuturePod driver = PodOf(spec, conf, Role::kDriver);
  CheckTemplateFile(conf, driver, "driver", options);
  quota::CheckPodMarks(driver, Role::kDriver, 1, conf.findings());

  const spark::Master master = spark::MasterOf(conf);
  const bool executor_pods = master.kind == spark::Master::Kind::kKubernetes;
  quota::ExplainedPlan explained = executor_pods
                                       ? PlanWithExecutors(object, conf, options)
                                       : quota::PlanDriverOnly(conf, LanguageOf(spec), master);
  spark::CheckStartUp(conf, executor_pods);
  if (master.kind == spark::Master::Kind::kStandalone) WarnOfMissingSecret(conf, driver);
  if (const std::int32_t init = InitExecutors(spec);
      init > explained.most_executors.value_or(init)) {
    conf.findings().Warn(
        fmt::format("{} is {}, but there will be at most {} executor pods, so the operator will "
                    "time the application out; lower it",
                    kInitExecutorsField, init, *explained.most_executors));
  }
  // Last, so that a pile of leftover keys does not crowd out the other warnings.
  spark::WarnOfIgnoredKeys(conf, executor_pods);
  if (spark::IsWorthADryRun(driver)) {
    explained.templated_pods[driver.from.path] = ProbeJson(object, Role::kDriver, conf, driver);
  }
  explained.plan.driver = {.count = 1, .sized = api::Share(std::move(driver.shape))};
  explained.driver_terms = std::move(driver.terms);
  return explained;
}

}  // namespace apache_application
