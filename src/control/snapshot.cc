#include "control/snapshot.h"

#include <algorithm>

#include "jobs/registry.h"

namespace control {

kube::Cache<api::Pod>::Options PodOptions() {
  return {.resource = kube::kPods,
          .label_selector = jobs::PodSelector(),
          .decode = jobs::DecodePod,
          .group = [](const api::Pod& pod) {
            // An executor that names no job is found by its driver.
            return pod.job_name.empty() ? pod.owner_uid.str() : api::ToString(pod.Job());
          }};
}

kube::Cache<api::Workload>::Options WorkloadOptions() {
  return {.resource = kube::kWorkloads,
          .decode = jobs::DecodeWorkload,
          .group = [](const api::Workload& workload) {
            return workload.role == api::WorkloadRole::kForeign ? "" : api::ToString(workload.job);
          }};
}

quota::Snapshot TakeSnapshot(const api::JobKey& key, const CachedJob* job,
                             const FindGroup<api::Pod>& pods,
                             const FindGroup<api::Workload>& workloads) {
  const std::string group = api::ToString(key);
  quota::Snapshot snapshot{.key = key, .pods = pods(group), .workloads = workloads(group)};
  for (std::size_t index = 0, count = snapshot.pods.size(); index < count; ++index) {
    if (snapshot.pods[index]->role != api::Role::kDriver) continue;
    std::ranges::move(pods(snapshot.pods[index]->meta.uid), std::back_inserter(snapshot.pods));
  }
  if (job != nullptr) {
    snapshot.job = job->job;
    snapshot.plan = job->plan;
  }
  return snapshot;
}

}  // namespace control
