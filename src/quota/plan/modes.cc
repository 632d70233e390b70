#include "quota/plan/modes.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "api/names.h"
#include "quota/plan/keys.h"
#include "spark/java_options.h"
#include "spark/standalone.h"

namespace quota {

using api::Json;
using api::Role;
using spark::Conf;

ExplainedPlan PlanDriverOnly(const Conf& conf, spark::Language language,
                             const spark::Master& master) {
  // The driver reads the executors' settings at start, whether or not it will make pods of them.
  spark::MemoryTerms(conf, Role::kExecutor, language);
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
                                   conf.Source(spark::kInstancesKey)),
          .why_ready = "all of them",
          .most_executors = allocation.initial};
}

ExplainedPlan PlanDynamic(Json object, const spark::Allocation& allocation, const Conf& conf,
                          const Floor& least, const PlanOptions& options) {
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
  const std::int32_t init = least.executors;
  const std::int32_t floor = std::max(1, allocation.min);
  return {.plan = {.mode = reserves ? Mode::kReserveMax : Mode::kElastic,
                   .executors = {.count = reserves ? max : std::min(max, std::max(floor, init))},
                   .ready_executors = allocation.min,
                   .write_off_after = allocation.idle_timeout},
          .mode_by_default = !annotated,
          .why_mode = annotated ? fmt::format("dynamic allocation with the annotation {}",
                                              reserves ? names::kReserveMaxAnnotation
                                                       : names::kElasticAnnotation)
                                : "dynamic allocation, in the admin's default mode",
          .why_count = reserves             ? conf.Source(spark::kMaxExecutorsKey)
                       : init > floor       ? least.field
                       : allocation.min > 0 ? conf.Source(spark::kMinExecutorsKey)
                                            : "the least that can make progress",
          .why_ready = conf.Source(spark::kMinExecutorsKey),
          .most_executors = allocation.max};
}

}  // namespace quota
