#include "quota/carry_over.h"

#include <fmt/format.h>

#include <algorithm>

namespace quota {
namespace {

bool IsBaseOfJob(const Snapshot& snapshot, const api::Workload& workload) {
  return snapshot.job && workload.job_uid == snapshot.job->meta.uid && workload.Ours() &&
         !workload.IsIncrement() && !workload.meta.terminating;
}

// After a reactivation Kueue starts both counts again, and so do we.
bool PassesOn(const api::Workload& base) {
  if (base.Is("Evicted")) return !base.Find("Evicted")->reason.starts_with("Deactivated");
  return base.Finished() && base.Find("Finished")->reason == "Failed";
}

}  // namespace

std::optional<Effects> HeldByEarlierAttempt(const AttemptContext& context) {
  const auto wait = [](std::string why) {
    return Explain({.reason = "Waiting", .message = std::move(why)});
  };
  for (const WorkloadPtr& base : context.snapshot.workloads) {
    if (!IsBaseOfJob(context.snapshot, *base)) continue;
    if (!base->active && !base->Finished()) {
      return wait(
          fmt::format("Workload {} is deactivated; set its spec.active to true", base->meta.name));
    }
    if (base->Is("Evicted") && PassesOn(*base) && base->requeue_at &&
        !context.timers.Reached(*base->requeue_at)) {
      return wait(fmt::format("Backing off until {}, after an eviction: {}",
                              api::FormatTime(*base->requeue_at),
                              base->Find("Evicted")->message.str()));
    }
  }
  return std::nullopt;
}

Effects CarryOver(const AttemptContext& context) {
  const WorkloadPtr& base = context.attempt.base;
  Effects effects;
  for (const WorkloadPtr& old : context.snapshot.workloads) {
    if (!IsBaseOfJob(context.snapshot, *old) || !old->Finished() ||
        old->attempt == context.attempt.id)
      continue;
    if (!base->Ours() || !PassesOn(*old) ||
        (old->requeues <= base->requeues && old->past_seconds <= base->past_seconds)) {
      // Before its finalizer is gone, the earlier attempt still has a write to make.
      if (old->finalizers.empty()) effects += Retire(old);
      continue;
    }
    api::Workload after = *base;
    after.requeues = std::max(base->requeues, old->requeues);
    after.past_seconds = std::max(base->past_seconds, old->past_seconds);
    effects += Write(SetWorkloadStatus{.before = base, .after = std::move(after)});
  }
  return effects;
}

Effects ApplyRetention(const AttemptContext& context, const api::Workload& base) {
  const JobPtr& job = context.attempt.job;
  const api::Duration keep = context.settings.delete_after_deactivated;
  if (keep == api::Duration::zero() || !job || job->meta.terminating || !base.Ours() ||
      base.IsIncrement() || base.active || !base.Is("Evicted")) {
    return {};
  }
  const api::Condition& evicted = *base.Find("Evicted");
  const bool due = evicted.reason.starts_with("DeactivatedDueTo") &&
                   context.timers.Reached(evicted.since + keep);
  return due ? Write(DeleteJob{job}) : Effects();
}

}  // namespace quota
