#include "quota/new_workload.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/hash.h"
#include "api/names.h"
#include "api/strings.h"

namespace quota {
namespace {

// "<kind>-<job>-<attempt>-<suffix>", with the job's name cut so that it fits a label value.
std::string WorkloadName(const Pass& pass, std::string_view suffix) {
  const std::string end = fmt::format("-{}-{}", pass.attempt.id.substr(0, 8), suffix);
  std::string name =
      fmt::format("{}-{}", api::LowerKindName(pass.snapshot.key.kind), pass.snapshot.key.name)
          .substr(0, 63 - end.size());
  while (name.ends_with('.') || name.ends_with('-')) name.pop_back();
  return name + end;
}

api::SharedShape WithDriverSlot(api::PodShape shape) {
  if (!shape.containers.empty()) {
    shape.containers.back().requests.Set(names::kDriversResource, 1);
    shape.containers.back().limits.Set(names::kDriversResource, 1);
  }
  return api::Share(std::move(shape));
}

}  // namespace

std::string PlanHash(const Plan& plan) {
  return api::HexDigest(
      fmt::format("{} {} {} {}", ModeName(plan.mode), plan.executors.count, plan.ready_executors,
                  plan.executors.sized ? api::ToJson(plan.executors.sized->shape) : ""),
      16);
}

api::StringMap FrozenPlan(const Plan& plan) {
  api::StringMap annotations{
      {names::kModeAnnotation, std::string(ModeName(plan.mode))},
      {names::kPlanHashAnnotation, PlanHash(plan)},
      {names::kReadyExecutorsAnnotation, std::to_string(plan.ready_executors)}};
  if (plan.write_off_after) {
    annotations[names::kWriteOffAnnotation] =
        std::to_string(std::chrono::floor<std::chrono::seconds>(*plan.write_off_after).count());
  }
  return annotations;
}

api::Workload NewWorkload(const Pass& pass, api::Part part, std::string_view suffix) {
  api::Workload workload{.meta = {.ns = pass.snapshot.key.ns, .name = WorkloadName(pass, suffix)},
                         .part = part,
                         .job = pass.snapshot.key,
                         .attempt = pass.attempt.id,
                         .finalizers = {names::kFinalizer}};
  const JobPtr& job = pass.attempt.job;
  if (!job) return workload;
  workload.owned = true;
  workload.job_uid = job->meta.uid;
  for (const std::string& key : pass.settings.label_keys_to_copy) {
    // Operator 1.1 would take a Workload with its labels for its own.
    if (key.starts_with("spark.operator/") || key.starts_with("spark-kueue/")) continue;
    if (const auto label = job->labels.find(key); label != job->labels.end()) {
      workload.labels.insert(*label);
    }
  }
  for (const auto& annotation : job->annotations) {
    if (annotation.first.starts_with(names::kProvisioningPrefix)) {
      workload.annotations.insert(annotation);
    }
  }
  return workload;
}

api::Workload CopyOf(const Pass& pass, const api::Workload& base, api::Part part,
                     std::string_view suffix) {
  api::Workload copy = NewWorkload(pass, part, suffix);
  copy.annotations = base.annotations;
  copy.annotations.erase(names::kPodSetsHashAnnotation);
  copy.annotations.erase(names::kSliceReplacesAnnotation);
  copy.queue = base.queue;
  copy.priority = base.priority;
  copy.max_seconds = base.max_seconds;
  for (const api::PodSet& pod_set : base.pod_sets) {
    copy.pod_sets.push_back({.name = pod_set.name, .count = pod_set.count, .sized = pod_set.sized});
  }
  return copy;
}

bool TakesDriverSlot(const api::Catalog& catalog, std::string_view ns, std::string_view queue) {
  const api::QueuePolicy* policy = catalog.FindPolicy(ns, queue);
  return policy != nullptr && policy->Covers(names::kDriversResource);
}

api::Workload NewBase(const Pass& pass, std::string_view suffix) {
  const api::Job& job = *pass.attempt.job;
  const Plan& plan = *pass.snapshot.plan;
  api::Workload base = NewWorkload(pass, api::Part::kBase, suffix);
  base.queue = job.queue;
  base.max_seconds =
      api::ParseCount<std::int32_t>(api::Lookup(job.labels, names::kMaxExecTimeLabel));
  base.annotations.merge(FrozenPlan(plan));
  base.annotations[names::kJobGenerationAnnotation] = std::to_string(job.generation);
  if (const auto gate = job.annotations.find(names::kAdmissionGatedByAnnotation);
      gate != job.annotations.end()) {
    base.annotations.insert(*gate);
  }
  if (plan.mode == Mode::kElastic && pass.settings.grow_by_slices) {
    base.annotations[names::kElasticAnnotation] = "true";
    base.annotations[names::kSliceNameAnnotation] = base.meta.name;
    base.annotations[names::kBaseExecutorsAnnotation] = std::to_string(plan.executors.count);
  }

  const api::SharedShape& driver = pass.attempt.driver->sized;
  base.pod_sets.push_back({.name = std::string(pass.Name(api::Role::kDriver)),
                           .count = 1,
                           .sized = TakesDriverSlot(*pass.snapshot.catalog, job.meta.ns, job.queue)
                                        ? WithDriverSlot(driver->shape)
                                        : driver});
  if (plan.executors.sized) {
    base.pod_sets.push_back({.name = std::string(pass.Name(api::Role::kExecutor)),
                             .count = plan.executors.count,
                             .sized = pass.snapshot.probed_executor});
  }
  return base;
}

}  // namespace quota
