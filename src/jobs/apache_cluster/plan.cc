#include "jobs/apache_cluster/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "jobs/apache_cluster/integration.h"
#include "quota/plan/keys.h"
#include "spark/near_miss.h"
#include "spark/standalone.h"

namespace apache_cluster {
namespace {

using api::Role;

constexpr char kCounts[] = "spec.clusterTolerations.instanceConfig";

quota::ExplainedPlan PlanFixed(const spark::WorkerCounts& counts, spark::Findings& findings) {
  if (counts.initial != counts.min || counts.initial != counts.max) {
    findings.Warn(
        fmt::format("{}.minWorkers is not below maxWorkers, so there is no autoscaler and the "
                    "cluster keeps initWorkers, {}",
                    kCounts, counts.initial));
  }
  return {.plan = {.mode = quota::Mode::kFixed,
                   .executors = {.count = counts.initial},
                   .ready_executors = counts.initial},
          .why_mode = "minWorkers is not below maxWorkers, so there is no autoscaler",
          .why_count = "initWorkers",
          .why_ready = "all of them"};
}

quota::ExplainedPlan PlanAutoscaled(api::Json object, const spark::WorkerCounts& counts,
                                    const quota::PlanOptions& options, spark::Findings& findings) {
  if (options.operator_makes_workloads) {
    findings.Refuse(fmt::format("{0}.minWorkers, {0}.maxWorkers", kCounts),
                    fmt::format("{}.minWorkers is {} and maxWorkers is {}, but this operator fails "
                                "a queued cluster that autoscales; "
                                "make them equal, or turn off the operator's own Kueue support",
                                kCounts, counts.min, counts.max));
  }
  if (counts.min == 0) {
    findings.Warn(
        fmt::format("{}.minWorkers is 0, which most API servers refuse in an autoscaler, and the "
                    "operator then fails the cluster; set it to 1",
                    kCounts));
  }
  if (counts.initial == 0) {
    findings.Warn(
        fmt::format("{}.initWorkers is 0, and an autoscaler leaves a StatefulSet of no pods alone; "
                    "set it to 1 or more",
                    kCounts));
  }
  const bool reserves = quota::AnnotatedMode(object, findings) == quota::Mode::kReserveMax;
  return {.plan = {.mode = reserves ? quota::Mode::kReserveMax : quota::Mode::kElastic,
                   .executors = {.count = reserves ? counts.max : std::max(1, counts.min)},
                   .ready_executors = counts.initial == 0 ? 0 : counts.min},
          .why_mode = reserves ? fmt::format("an autoscaler, with the annotation {}",
                                             names::kReserveMaxAnnotation)
                               : "minWorkers is below maxWorkers, so there is an autoscaler",
          .why_count = reserves ? "maxWorkers" : "minWorkers, and at least 1",
          .why_ready = counts.initial == 0 ? "initWorkers" : "minWorkers"};
}

}  // namespace

spark::WorkerCounts ReadWorkerCounts(api::Json spec, spark::Findings& findings) {
  const auto read = [&](const char* name) {
    const api::Json value = spec["clusterTolerations"]["instanceConfig"][name];
    const std::int64_t count = value.Integer().value_or(-1);
    if (count >= 0 && count <= INT32_MAX) return static_cast<std::int32_t>(count);
    const std::string field = fmt::format("{}.{}", kCounts, name);
    findings.Refuse(
        field,
        fmt::format("{} is {}, but it must be a number of workers; write a whole number, 0 or more",
                    field, value ? spark::OneLine(value.Dump(), 70) : "not set"));
    return 0;
  };
  return {.initial = read("initWorkers"), .min = read("minWorkers"), .max = read("maxWorkers")};
}

spark::FuturePod PodOf(api::Json spec, const spark::Conf& conf, Role role) {
  const api::Json set = spec[SpecOf(role)]["statefulSetSpec"];
  return spark::StandalonePod(
      {set["template"], fmt::format("spec.{}.statefulSetSpec.template", SpecOf(role))},
      kKind.RoleName(role), set["volumeClaimTemplates"], conf);
}

quota::ExplainedPlan PlanCluster(api::Json object, const quota::PlanOptions& options,
                                 spark::Findings& findings) {
  // A StatefulSet labels its pods "<name>-worker-<hash of up to 10 characters>".
  quota::CheckMetadata(object, {.longest = 45, .dots = false}, findings);
  const spark::Conf conf = apache::ConfOf(object, findings);
  spark::WarnOfNearMisses(conf);
  const api::Json spec = object["spec"];
  const spark::WorkerCounts counts = ReadWorkerCounts(spec, findings);
  quota::ExplainedPlan explained = counts.Autoscaled()
                                       ? PlanAutoscaled(object, counts, options, findings)
                                       : PlanFixed(counts, findings);
  explained.most_executors = counts.Most();
  quota::Plan& plan = explained.plan;

  spark::FuturePod master = PodOf(spec, conf, Role::kDriver);
  quota::CheckPodMarks(master, kKind, Role::kDriver, 1, findings);
  if (api::Requests(master.shape).empty()) {
    findings.Warn(
        fmt::format("the master requests nothing, so it is charged nothing; set {}.resources",
                    master.from.ContainerPath("master")));
  }
  spark::FuturePod worker = PodOf(spec, conf, Role::kExecutor);
  quota::CheckPodMarks(worker, kKind, Role::kExecutor, plan.executors.count, findings);
  // Read for their refusals.
  spark::ReadWorkerOffer(conf, worker);
  spark::ReadMasterPolicy(conf);

  plan.executor_probe = spark::ProbeJson(object, kKind, Role::kExecutor, conf, worker);
  if (spark::IsWorthADryRun(worker))
    explained.templated_pods[worker.from.path] = plan.executor_probe;
  if (spark::IsWorthADryRun(master)) {
    explained.templated_pods[master.from.path] =
        spark::ProbeJson(object, kKind, Role::kDriver, conf, master);
  }
  plan.driver = {.count = 1, .sized = api::Share(std::move(master.shape))};
  plan.executors.sized = api::Share(std::move(worker.shape));
  return explained;
}

}  // namespace apache_cluster
