// What passes from one attempt to the next. Kueue keeps a Job's backoff, execution time and
// deactivation on one Workload, but every attempt of ours has a base of its own.
#include <fmt/format.h>

#include <algorithm>

#include "quota/phases.h"

namespace quota {
namespace {

bool IsBaseOfJob(const Pass& pass, const api::Workload& workload) {
  return pass.snapshot.job && workload.job_uid == pass.snapshot.job->meta.uid && workload.Ours() &&
         workload.part != api::Part::kIncrement && !workload.meta.terminating;
}

// After a reactivation Kueue starts both counts again, and so do we.
bool PassesOn(const api::Workload& base) {
  if (base.Is("Evicted")) return !base.Find("Evicted")->reason.starts_with("Deactivated");
  return base.Finished() && base.Find("Finished")->reason == "Failed";
}

}  // namespace

bool HeldByEarlierAttempt(Pass& pass) {
  for (const WorkloadPtr& base : pass.snapshot.workloads) {
    if (!IsBaseOfJob(pass, *base)) continue;
    std::string why;
    if (!base->active && !base->Finished()) {
      why = fmt::format("Workload {} is deactivated; set its spec.active to true", base->meta.name);
    } else if (base->Is("Evicted") && PassesOn(*base) && base->requeue_at &&
               !pass.Reached(*base->requeue_at)) {
      why = fmt::format("Backing off until {}, after an eviction: {}",
                        api::FormatTime(*base->requeue_at), base->Find("Evicted")->message);
    } else {
      continue;
    }
    pass.report.state = State::kWaiting;
    pass.Explain({.reason = "Waiting", .message = std::move(why)});
    return true;
  }
  return false;
}

void Inherit(Pass& pass) {
  const WorkloadPtr& base = pass.attempt.base;
  for (const WorkloadPtr& old : pass.snapshot.workloads) {
    if (!IsBaseOfJob(pass, *old) || !old->Finished() || old->attempt == pass.attempt.id) continue;
    if (!base->Ours() || !PassesOn(*old) ||
        (old->requeues <= base->requeues && old->past_seconds <= base->past_seconds)) {
      // Before its finalizer is gone, the earlier attempt still has a write to make.
      if (old->finalizers.empty()) pass.Retire(old);
      continue;
    }
    api::Workload after = *base;
    after.requeues = std::max(base->requeues, old->requeues);
    after.past_seconds = std::max(base->past_seconds, old->past_seconds);
    pass.Write(SetWorkloadStatus{.before = base, .after = std::move(after)});
  }
}

void ApplyRetention(Pass& pass, const api::Workload& base) {
  const JobPtr& job = pass.attempt.job;
  const api::Duration keep = pass.settings.delete_after_deactivated;
  if (keep == api::Duration::zero() || !job || job->meta.terminating || !base.Ours() ||
      base.part == api::Part::kIncrement || base.active || !base.Is("Evicted")) {
    return;
  }
  const api::Condition& evicted = *base.Find("Evicted");
  if (evicted.reason.starts_with("DeactivatedDueTo") && pass.Reached(evicted.since + keep)) {
    pass.Write(DeleteJob{job});
  }
}

}  // namespace quota
