// The two phases in which pods stop: eviction and the end of an attempt.
#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "api/strings.h"
#include "quota/driver.h"
#include "quota/growth.h"
#include "quota/overdraft.h"
#include "quota/phases.h"

namespace quota {
namespace {

using api::Role;
using namespace std::chrono_literals;

// Executors exit by themselves soon after their driver, and a deleted one leaves no log.
constexpr api::Duration kExitGrace = 10s;
// Operator 1.0.0 ignores spec.suspend, even where a newer CRD has it.
constexpr api::Duration kSuspendGrace = 10s;
// For the caches to show whether a deleted cluster's pods were orphaned on purpose.
constexpr api::Duration kOrphanGrace = 2s;

Note StoppedNote(const api::Workload& base) {
  std::string why = base.meta.terminating ? "it was deleted" : "it was deactivated";
  if (base.Is("Evicted")) why = base.Find("Evicted")->reason + ": " + base.Find("Evicted")->message;
  return {
      .reason = "Stopped",
      .message = fmt::format("Stopping its pods, because Workload {} must give up its quota: {}",
                             base.meta.name, why),
      .warning = true};
}

// Ours to vacate, once Kueue has said why. It does so within moments of a deactivation.
bool CanUnreserve(const api::Workload& base) { return base.Reserved() && base.Is("Evicted"); }

void AddTimeSinceAdmission(api::Workload& workload, api::Time now) {
  if (!workload.Is("Admitted")) return;
  const auto ran = std::chrono::floor<std::chrono::seconds>(now - workload.Find("Admitted")->since);
  workload.past_seconds += static_cast<std::int32_t>(std::max<std::int64_t>(0, ran.count()));
}

// The status with which a job hands an evicted Workload back.
api::Workload Unreserved(api::Workload workload, api::Time now) {
  const api::Condition evicted = *workload.Find("Evicted");
  AddTimeSinceAdmission(workload, now);
  workload.cluster_queue.clear();
  for (api::PodSet& pod_set : workload.pod_sets) {
    pod_set.assignment.reset();
    pod_set.reclaimable = 0;
  }
  workload.Set("QuotaReserved", false, "Pending", evicted.message, now);
  workload.Set("Admitted", false, "NoReservation", "The workload has no reservation", now);
  workload.Set("PodsReady", false, "WaitForStart", "The workload is not admitted", now);
  // Kueue turns Requeued true again only for reasons that it knows.
  workload.Set("Requeued", evicted.reason == "Preempted" || evicted.reason == "NodeFailures",
               evicted.reason.starts_with("Deactivated") ? "Deactivated" : evicted.reason,
               evicted.message, now);
  return workload;
}

// With spec.suspend the operator stops the attempt itself, and spends no restart on it.
bool LeaveToSuspension(Pass& pass, const api::Workload& base) {
  const JobPtr& job = pass.attempt.job;
  const PodPtr& driver = pass.attempt.driver;
  if (!pass.snapshot.can_suspend || pass.IsCluster() || !job || !driver->Released()) return false;
  if (!job->suspended)
    pass.Write(EditJob{.job = job, .edit = api::JobEdit::kSuspend, .attempt = pass.attempt.id},
               StoppedNote(base));
  // The quota of a deactivated base is free already, so its pods cannot wait for the operator.
  if (job->suspended && !base.active) return false;
  return !pass.HasLasted("suspending", kSuspendGrace);
}

void Stop(Pass& pass, const std::vector<PodPtr>& pods, std::optional<Note> note) {
  for (const PodPtr& pod : pods) {
    if (!pod->meta.terminating) pass.Delete(pod, std::exchange(note, std::nullopt));
  }
}

void StopLeftovers(Pass& pass) {
  const Attempt& attempt = pass.attempt;
  const PodPtr& driver = attempt.driver;
  if (attempt.base && attempt.base->Leaving() && attempt.base->Ours() && !pass.IsCluster()) {
    Stop(pass, attempt.Released(), {});
    return Stop(pass, attempt.executors, {});
  }
  if (!attempt.job && !attempt.orphaned) {
    if (pass.IsCluster() && !attempt.Released().empty() &&
        !pass.HasLasted("deleted", kOrphanGrace)) {
      return;
    }
    return Stop(pass, attempt.Released(), {});
  }
  if (pass.IsCluster()) return;
  if (!attempt.Pods(Role::kDriver).empty() && driver->Released()) {
    // One that the operator has given up on and retains could still start at any time.
    if (driver->phase == api::Phase::kPending) pass.Delete(driver);
    return;
  }
  // Gated ones cost nothing, and go with their driver pod.
  const std::vector<PodPtr> leftovers = driver ? attempt.Released() : attempt.executors;
  if (!leftovers.empty() && pass.HasLasted("driverless", kExitGrace)) Stop(pass, leftovers, {});
}

// Gives back the part of a base that its remaining pods do not use, so that one slow pod does not
// hold it all. Kueue lets that part grow, but never shrink, until the reservation ends.
void KeepOnlyWhatIsUsed(Pass& pass, const WorkloadPtr& base) {
  // A deactivated base holds nothing, and may yet be reactivated.
  if (!base->Reserved() || !base->active || !pass.HasLasted("stopping", kUsualStop)) return;
  api::Workload after = *base;
  api::Resources returned;
  for (const Role role : {Role::kDriver, Role::kExecutor}) {
    std::vector<PodPtr> pods = pass.attempt.Pods(role);
    std::erase_if(pods, [](const PodPtr& pod) { return !pod->Released(); });
    for (const auto& [workload, spare] : FindSpare(role, {base}, pods)) {
      api::PodSet& pod_set = *after.Find(role);
      if (spare > 0) pod_set.reclaimable = pod_set.count - (pod_set.Held() - spare);
      returned += pod_set.sized->requests * spare;
    }
  }
  if (returned.Positive().empty()) return;
  pass.Write(SetWorkloadStatus{.before = base, .after = std::move(after)},
             ReturnedNote(*base, returned));
}

void FinishBase(Pass& pass, const WorkloadPtr& base) {
  const Attempt& attempt = pass.attempt;
  if (!attempt.job || base->meta.terminating) return pass.Retire(base);
  api::Workload after = CanUnreserve(*base) ? Unreserved(*base, pass.now) : *base;
  if (!base->active && !attempt.job->Terminated()) {
    // It stays, to hold back the next attempt until somebody reactivates it.
    if (CanUnreserve(*base))
      pass.Write(SetWorkloadStatus{.before = base, .after = std::move(after)});
    return;
  }
  const bool succeeded =
      attempt.driver ? attempt.driver->phase == api::Phase::kSucceeded : attempt.job->succeeded;
  // A limit on execution time covers the retries too, as it does for a Job.
  if (!succeeded && after.max_seconds) AddTimeSinceAdmission(after, pass.now);
  after.Set("Finished", true, succeeded ? "Succeeded" : "Failed",
            base->Is("Evicted") ? "The attempt was evicted" : "The attempt has ended", pass.now);
  pass.Write(
      SetWorkloadStatus{.before = base, .after = std::move(after)},
      Note{.reason = "FinishedWorkload",
           .message = fmt::format("Finished Workload {}; its quota is free", base->meta.name)});
}

}  // namespace

void ShrinkWithPods(Pass& pass) {
  for (const Role role : {Role::kDriver, Role::kExecutor}) {
    Seating seating = Seat(pass.snapshot, pass.attempt, role);
    SettleUnseated(pass, seating, role);
    GiveBack(pass, seating, api::Duration::zero());
  }
  Ask(pass, {});
}

void Vacate(Pass& pass) {
  pass.report.state = State::kEvicted;
  const WorkloadPtr& base = pass.attempt.base;
  pass.report.why = StoppedNote(*base).message;
  ShrinkWithPods(pass);
  if (!base->Ours()) return;

  std::vector<PodPtr> released = pass.attempt.Released();
  if (!released.empty()) {
    KeepOnlyWhatIsUsed(pass, base);
    if (LeaveToSuspension(pass, *base)) return;
    std::optional note = StoppedNote(*base);
    if (std::erase(released, pass.attempt.driver) > 0 && !pass.attempt.driver->meta.terminating) {
      EvictDriver(pass, std::exchange(note, std::nullopt));
    }
    Stop(pass, released, std::move(note));
  } else if (base->meta.terminating) {
    pass.Retire(base);
  } else if (CanUnreserve(*base)) {
    // Nothing had started, or StatefulSets have made it again: the same Workload keeps its place.
    pass.Write(SetWorkloadStatus{.before = base, .after = Unreserved(*base, pass.now)});
  }
}

void End(Pass& pass) {
  const Attempt& attempt = pass.attempt;
  const bool vacant = attempt.Released().empty();
  if (attempt.base || !vacant) pass.report.state = State::kEnding;
  StopLeftovers(pass);
  ShrinkWithPods(pass);
  if (attempt.base && attempt.base->Ours()) {
    if (vacant) FinishBase(pass, attempt.base);
    if (!vacant) KeepOnlyWhatIsUsed(pass, attempt.base);
    ApplyRetention(pass, *attempt.base);
  }
  for (const WorkloadPtr& workload : attempt.finished) {
    if (!attempt.job) pass.Retire(workload);
    ApplyRetention(pass, *workload);
  }
  if (vacant && (!attempt.base || !attempt.base->Reserved())) ResumeIfStopped(pass);
}

void ResumeIfStopped(Pass& pass) {
  const JobPtr& job = pass.snapshot.job;
  if (!job || job->edits.suspended.empty() || job->edits.suspended != pass.attempt.id) return;
  if (job->suspended) {
    if (HeldByEarlierAttempt(pass)) return;
    // The operator must have seen the suspension, or it takes the lost driver for a failure.
    if (job->state != "Suspended" && !pass.HasLasted("resuming", kSuspendGrace)) return;
  }
  pass.Write(EditJob{.job = job, .edit = api::JobEdit::kResume});
}

}  // namespace quota
