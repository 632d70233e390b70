// The Plan of a SparkCluster.
#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "quota/plan/keys.h"
#include "quota/plan/kinds.h"
#include "spark/standalone.h"

namespace quota {
namespace {

using api::Role;

constexpr char kCounts[] = "spec.clusterTolerations.instanceConfig";

ExplainedPlan PlanFixed(const spark::WorkerCounts& counts, spark::Findings& findings) {
  if (counts.initial != counts.min || counts.initial != counts.max) {
    findings.Warn(
        fmt::format("{}.minWorkers is not below maxWorkers, so there is no autoscaler and the "
                    "cluster keeps initWorkers, {}",
                    kCounts, counts.initial));
  }
  return {.plan = {.mode = Mode::kFixed,
                   .executors = {.count = counts.initial},
                   .ready_executors = counts.initial},
          .why_mode = "minWorkers is not below maxWorkers, so there is no autoscaler",
          .why_count = "initWorkers",
          .why_ready = "all of them"};
}

ExplainedPlan PlanAutoscaled(api::Json object, const spark::WorkerCounts& counts,
                             const PlanOptions& options, spark::Findings& findings) {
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
  const bool reserves = AnnotatedMode(object, findings) == Mode::kReserveMax;
  return {.plan = {.mode = reserves ? Mode::kReserveMax : Mode::kElastic,
                   .executors = {.count = reserves ? counts.max : std::max(1, counts.min)},
                   .ready_executors = counts.initial == 0 ? 0 : counts.min},
          .why_mode = reserves ? fmt::format("an autoscaler, with the annotation {}",
                                             names::kReserveMaxAnnotation)
                               : "minWorkers is below maxWorkers, so there is an autoscaler",
          .why_count = reserves ? "maxWorkers" : "minWorkers, and at least 1",
          .why_ready = counts.initial == 0 ? "initWorkers" : "minWorkers"};
}

}  // namespace

ExplainedPlan PlanCluster(api::Json object, const spark::Conf& conf, const PlanOptions& options) {
  const api::Json spec = object["spec"];
  spark::Findings& findings = conf.findings();
  const spark::WorkerCounts counts = spark::ReadWorkerCounts(spec, findings);
  ExplainedPlan explained = counts.Autoscaled() ? PlanAutoscaled(object, counts, options, findings)
                                                : PlanFixed(counts, findings);
  explained.most_executors = counts.Most();
  Plan& plan = explained.plan;

  spark::FuturePod master = spark::ClusterPod(spec, conf, Role::kDriver);
  CheckPodMarks(master, Role::kDriver, 1, findings);
  if (api::Requests(master.shape).empty()) {
    findings.Warn(
        fmt::format("the master requests nothing, so it is charged nothing; set {}.resources",
                    master.from.ContainerPath("master")));
  }
  spark::FuturePod worker = spark::ClusterPod(spec, conf, Role::kExecutor);
  CheckPodMarks(worker, Role::kExecutor, plan.executors.count, findings);
  // Read for their refusals.
  spark::ReadWorkerOffer(conf, worker);
  spark::ReadMasterPolicy(conf);

  plan.executor_probe =
      spark::ProbeJson(object, api::JobKind::kCluster, Role::kExecutor, conf, worker);
  if (spark::IsWorthADryRun(worker))
    explained.templated_pods[worker.from.path] = plan.executor_probe;
  if (spark::IsWorthADryRun(master)) {
    explained.templated_pods[master.from.path] =
        spark::ProbeJson(object, api::JobKind::kCluster, Role::kDriver, conf, master);
  }
  plan.driver = {.count = 1, .sized = api::Share(std::move(master.shape))};
  plan.executors.sized = api::Share(std::move(worker.shape));
  return explained;
}

}  // namespace quota
