#include "quota/driver.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/carry_over.h"

namespace quota {
namespace {

using api::JobEdit;
using namespace std::chrono_literals;

// For the job's write to land, or for the operator to act. After that the driver goes anyway.
constexpr api::Duration kOperatorGrace = 1min;
// An older operator ignores spec.suspend, even where a newer CRD has it.
constexpr api::Duration kSuspendGrace = 10s;
// An image pull takes this long without anything being wrong.
constexpr api::Duration kUsualStart = 30s;
// An orphan has no spec left to say.
constexpr api::Duration kOrphanStartTimeout = 5min;

Effects Edit(const AttemptContext& context, JobEdit edit, std::optional<Event> event = {}) {
  if (context.snapshot.job->submitting) return {};
  return Write(EditJob{.job = context.snapshot.job, .edit = edit, .attempt = context.attempt.id},
               std::move(event));
}

bool HasEnded(const api::Pod& driver) { return driver.Finished() || driver.exited; }

// While the end is held back the operator leaves the driver alone. So even after a crash, the pod
// tells whether it ended by itself, and must not run again, or was deleted.
Effects FollowEviction(const AttemptContext& context, const api::JobEdits& edits) {
  const PodPtr& driver = context.attempt.driver;
  if (edits.restart_lent) {
    const bool has_successor = std::ranges::any_of(context.snapshot.pods, [&](const PodPtr& pod) {
      return pod->role == api::Role::kDriver && pod != driver && !pod->meta.terminating &&
             !pod->Finished();
    });
    return has_successor || edits.restart_taken ? Edit(context, JobEdit::kEndEviction) : Effects();
  }
  if (!driver || driver->meta.terminating) {
    return Edit(context, JobEdit::kLendRestart,
                Event{.reason = "Requeued",
                      .message = "It will queue again; the eviction spends none of its restarts"});
  }
  return HasEnded(*driver) ? Edit(context, JobEdit::kEndEviction) : Delete({driver});
}

// spark-submit takes a deleted driver for a success, and its log would be lost.
Effects Fail(const AttemptContext& context, std::optional<Event> event) {
  const PodPtr& driver = context.attempt.driver;
  // One whose Spark has exited is about to end by itself, unless a sidecar runs on.
  if (driver->failing || driver->Finished() ||
      (driver->exited && !context.timers.HasLasted(Timer::kEvictingDriver, kOperatorGrace)))
    return {};
  const WorkloadPtr& base = context.attempt.base;
  const bool says_why = base && base->Is("Evicted");
  return Write(FailPod{.pod = driver,
                       .reason = says_why ? base->Find("Evicted")->reason : "QuotaLost",
                       .message = event ? event->message : "The driver's quota was taken back"},
               event);
}

Effects TimeOutStart(const AttemptContext& context, std::string_view why) {
  const JobPtr& job = context.attempt.job;
  const api::Duration limit = job ? job->start_timeout : kOrphanStartTimeout;
  if (context.kind.recreates_pods || limit == api::Duration::zero() ||
      !context.timers.HasLasted(Timer::kDriverStarting, limit)) {
    return {};
  }
  Event event{
      .reason = "DriverStartTimedOut",
      .message = fmt::format("Ending the attempt after {}: {}", api::FormatDuration(limit), why),
      .warning = true};
  if (!job || context.timers.HasLasted(Timer::kDriverStarting, limit + kOperatorGrace)) {
    return Delete({context.attempt.driver}, std::move(event));
  }
  return job->edits.timed_out.empty() ? Edit(context, JobEdit::kTimeOut, std::move(event))
                                      : Effects();
}

}  // namespace

Effects EvictDriver(const AttemptContext& context, std::optional<Event> event) {
  const JobPtr& job = context.attempt.job;
  const PodPtr& driver = context.attempt.driver;
  if (context.kind.IsPod()) return Fail(context, std::move(event));
  if (context.kind.recreates_pods || !job || job->meta.terminating || job->stopping ||
      context.timers.HasLasted(Timer::kEvictingDriver, kOperatorGrace)) {
    return Delete({driver}, std::move(event));
  }
  if (!job->edits.evicted.empty() || HasEnded(*driver)) return {};
  return Edit(context, JobEdit::kHoldEnd, std::move(event));
}

std::optional<Effects> Suspend(const AttemptContext& context, const Event& event) {
  const Attempt& attempt = context.attempt;
  if (!context.snapshot.can_suspend || context.kind.recreates_pods || !attempt.job ||
      !attempt.driver->Released()) {
    return std::nullopt;
  }
  // The quota of a deactivated base is free already, so its pods cannot wait for the operator.
  if ((attempt.job->suspended && !attempt.base->active) ||
      context.timers.HasLasted(Timer::kSuspending, kSuspendGrace)) {
    return std::nullopt;
  }
  return attempt.job->suspended ? Effects() : Edit(context, JobEdit::kSuspend, event);
}

Effects Resume(const AttemptContext& context) {
  const JobPtr& job = context.snapshot.job;
  if (!job || job->edits.suspended.empty() || job->edits.suspended != context.attempt.id) return {};
  if (job->suspended) {
    if (auto held = HeldByEarlierAttempt(context)) return std::move(*held);
    // The operator must have seen the suspension, or it takes the lost driver for a failure.
    if (!job->edits.suspension_seen && !context.timers.HasLasted(Timer::kResuming, kSuspendGrace))
      return {};
  }
  return Edit(context, JobEdit::kResume);
}

Effects WatchDriverStart(const AttemptContext& context) {
  const PodPtr& driver = context.attempt.driver;
  if (!driver || !driver->Released() || driver->phase != api::Phase::kPending) return {};
  const std::string& cause = driver->waits_for.str();
  Effects effects{.why = fmt::format("Pod {} has quota and has not started{}{}", driver->meta.name,
                                     cause.empty() ? "" : ": ", cause)};
  const bool usual = cause.empty() || cause == "ContainerCreating" || cause == "PodInitializing";
  if (!usual || context.timers.HasLasted(Timer::kDriverStarting, kUsualStart)) {
    effects.events.push_back({.reason = "NotStarted", .message = effects.why, .warning = true});
  }
  effects += TimeOutStart(context, effects.why);
  return effects;
}

Effects FollowJobEdits(const AttemptContext& context) {
  const JobPtr& job = context.snapshot.job;
  const Attempt& attempt = context.attempt;
  if (!job || attempt.id.empty()) return {};
  Effects effects =
      job->edits.evicted == attempt.id ? FollowEviction(context, job->edits) : Effects();
  const PodPtr& driver = attempt.driver;
  if (job->edits.timed_out == attempt.id &&
      (!driver || driver->meta.terminating || driver->phase != api::Phase::kPending)) {
    effects += Edit(context, JobEdit::kEndTimeOut);
  }
  return effects;
}

}  // namespace quota
