// The Plan of a SparkApplication.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "api/names.h"
#include "quota/plan/application_fields.h"
#include "quota/plan/keys.h"
#include "quota/plan/kinds.h"
#include "spark/allocation.h"
#include "spark/ignored.h"
#include "spark/java_options.h"
#include "spark/standalone.h"
#include "spark/start_up.h"

namespace quota {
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

void CheckTemplateFile(const Conf& conf, const spark::FuturePod& pod, std::string_view role,
                       const PlanOptions& options) {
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

ExplainedPlan PlanDriverOnly(Json spec, const Conf& conf, const spark::Master& master) {
  // The driver reads the executors' settings at start, whether or not it will make pods of them.
  spark::MemoryTerms(conf, Role::kExecutor, spark::LanguageOf(spec));
  const bool standalone = master.kind == spark::Master::Kind::kStandalone;
  if (standalone) {
    spark::ReadDemand(conf);
    spark::CheckJavaOptions(conf, Role::kExecutor);
  }
  if (master.kind == spark::Master::Kind::kLocal) {
    for (const spark::Device& device : spark::ReadDevices(conf, "task")) {
      conf.RefusePair(device.Key("amount"), master.key,
                      "a local master gives tasks no devices, so none would ever start",
                      "remove the first, and ask for the device under spark.driver.resource");
    }
  }
  return {.plan = {.mode = Mode::kDriverOnly},
          .why_mode = fmt::format("{} is {}, so executors are not pods", master.key,
                                  standalone ? "a standalone master" : "local"),
          .most_executors = 0};
}

ExplainedPlan PlanFixed(const spark::Allocation& allocation, const Conf& conf) {
  if (allocation.initial == 0) {
    conf.findings().Warn(
        fmt::format("{}, so no task will ever run; raise it, unless the driver needs no executors",
                    conf.Describe(spark::kInstancesKey)));
  }
  if (conf.Bool("spark.streaming.dynamicAllocation.enabled").value_or(false)) {
    conf.findings().Warn(fmt::format(
        "executors that spark.streaming.dynamicAllocation adds beyond {} will get no quota",
        spark::kInstancesKey));
  }
  return {.plan = {.mode = Mode::kFixed,
                   .executors = {.count = allocation.initial},
                   .ready_executors = allocation.initial},
          .why_mode = "dynamic allocation is off",
          .why_count = fmt::format("{}{}", conf.Has(spark::kInstancesKey) ? "" : "the default of ",
                                   spark::kInstancesKey),
          .why_ready = "all of them",
          .most_executors = allocation.initial};
}

ExplainedPlan PlanDynamic(Json object, const spark::Allocation& allocation, const Conf& conf,
                          const PlanOptions& options) {
  const std::optional<Mode> annotated = AnnotatedMode(object, conf.findings());
  const std::optional<Mode> mode = annotated ? annotated : options.default_mode;
  const bool reserves = mode == Mode::kReserveMax;
  if (!mode) {
    conf.findings().Refuse(
        fmt::format("{}, {}, {}", spark::kDynamicKey, names::kElasticAnnotation,
                    names::kReserveMaxAnnotation),
        fmt::format(
            R"({}, but nothing says how to hold quota for it; add the annotation {}: "true" for quota that follows the executors, or {}: "true" to reserve {})",
            conf.Describe(spark::kDynamicKey), names::kElasticAnnotation,
            names::kReserveMaxAnnotation, spark::kMaxExecutorsKey));
  } else if (!conf.Has(spark::kMaxExecutorsKey) && reserves) {
    conf.Refuse(spark::kMaxExecutorsKey, "reserve-max holds quota for that many executors",
                options.operator_makes_workloads
                    ? "set it"
                    : fmt::format(R"(set it, or add the annotation {}: "true")",
                                  names::kElasticAnnotation));
  } else if (!conf.Has(spark::kMaxExecutorsKey) && options.operator_makes_workloads) {
    conf.Refuse(spark::kMaxExecutorsKey,
                "this operator fails a queued application that has no maximum",
                "set it as high as you like: an elastic application does not reserve it");
  }

  const std::int32_t max = allocation.max.value_or(std::numeric_limits<std::int32_t>::max());
  const std::int32_t init = InitExecutors(object["spec"]);
  const std::int32_t floor = std::max(1, allocation.min);
  return {.plan = {.mode = reserves ? Mode::kReserveMax : Mode::kElastic,
                   .executors = {.count = reserves ? max : std::min(max, std::max(floor, init))},
                   .ready_executors = allocation.min,
                   .write_off_after = allocation.idle_timeout},
          .why_mode = annotated ? fmt::format("dynamic allocation with the annotation {}",
                                              reserves ? names::kReserveMaxAnnotation
                                                       : names::kElasticAnnotation)
                                : "dynamic allocation, in the admin's default mode",
          .why_count = reserves             ? spark::kMaxExecutorsKey
                       : init > floor       ? kInitExecutorsField
                       : allocation.min > 0 ? spark::kMinExecutorsKey
                                            : "the least that can make progress",
          .why_ready = spark::kMinExecutorsKey,
          .most_executors = allocation.max};
}

ExplainedPlan PlanWithExecutors(Json object, const Conf& conf, const PlanOptions& options) {
  const spark::Allocation allocation = spark::ReadAllocation(conf);
  ExplainedPlan explained = allocation.dynamic ? PlanDynamic(object, allocation, conf, options)
                                               : PlanFixed(allocation, conf);
  WarnOfInstanceConfig(object["spec"], allocation, conf);
  spark::FuturePod executor = spark::ApplicationPod(object["spec"], conf, Role::kExecutor);
  CheckTemplateFile(conf, executor, "executor", options);
  CheckPodMarks(executor, Role::kExecutor, explained.plan.executors.count, conf.findings());
  explained.plan.executor_probe =
      spark::ProbeJson(object, api::JobKind::kApplication, Role::kExecutor, conf, executor);
  if (spark::IsWorthADryRun(executor))
    explained.templated_pods[executor.from.path] = explained.plan.executor_probe;
  explained.plan.executors.sized = api::Share(std::move(executor.shape));
  explained.executor_terms = std::move(executor.terms);
  explained.slots = std::move(executor.slots);
  return explained;
}

}  // namespace

ExplainedPlan PlanApplication(Json object, const Conf& conf, const PlanOptions& options) {
  const Json spec = object["spec"];
  CheckApplicationFields(object, conf);
  spark::FuturePod driver = spark::ApplicationPod(spec, conf, Role::kDriver);
  CheckTemplateFile(conf, driver, "driver", options);
  CheckPodMarks(driver, Role::kDriver, 1, conf.findings());

  const spark::Master master = spark::MasterOf(conf);
  const bool executor_pods = master.kind == spark::Master::Kind::kKubernetes;
  ExplainedPlan explained =
      executor_pods ? PlanWithExecutors(object, conf, options) : PlanDriverOnly(spec, conf, master);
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
    explained.templated_pods[driver.from.path] =
        spark::ProbeJson(object, api::JobKind::kApplication, Role::kDriver, conf, driver);
  }
  explained.plan.driver = {.count = 1, .sized = api::Share(std::move(driver.shape))};
  explained.driver_terms = std::move(driver.terms);
  return explained;
}

}  // namespace quota
