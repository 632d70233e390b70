#include "quota/driver.h"

#include <fmt/format.h>

#include <algorithm>

namespace quota {
namespace {

using api::JobEdit;
using namespace std::chrono_literals;

// For the job's write to land, or for the operator to act. After that the driver goes anyway.
constexpr api::Duration kOperatorGrace = 1min;
// An image pull takes this long without anything being wrong.
constexpr api::Duration kUsualStart = 30s;
// An orphan has no spec left to say.
constexpr api::Duration kOrphanStartTimeout = 5min;

void Edit(Pass& pass, JobEdit edit, std::optional<Note> note = {}) {
  pass.Write(EditJob{.job = pass.snapshot.job, .edit = edit, .attempt = pass.attempt.id},
             std::move(note));
}

bool HasEnded(const api::Pod& driver) { return driver.Finished() || driver.exited; }

// While the end is held back the operator leaves the driver alone. So even after a crash, the pod
// tells whether it ended by itself, and must not run again, or was deleted.
void FollowEviction(Pass& pass, const api::JobEdits& edits) {
  const PodPtr& driver = pass.attempt.driver;
  if (edits.restart_lent) {
    const bool has_successor = std::ranges::any_of(pass.snapshot.pods, [&](const PodPtr& pod) {
      return pod->role == api::Role::kDriver && pod != driver && !pod->meta.terminating &&
             !pod->Finished();
    });
    if (has_successor || edits.restart_taken) Edit(pass, JobEdit::kEndEviction);
  } else if (!driver || driver->meta.terminating) {
    Edit(pass, JobEdit::kLendRestart,
         Note{.reason = "Requeued",
              .message = "It will queue again; the eviction spends none of its restarts"});
  } else if (HasEnded(*driver)) {
    Edit(pass, JobEdit::kEndEviction);
  } else {
    pass.Delete(driver);
  }
}

}  // namespace

void EvictDriver(Pass& pass, std::optional<Note> note) {
  const JobPtr& job = pass.attempt.job;
  const PodPtr& driver = pass.attempt.driver;
  if (pass.IsCluster() || !job || job->meta.terminating || job->stopping ||
      pass.HasLasted("evicting", kOperatorGrace)) {
    return pass.Delete(driver, std::move(note));
  }
  if (job->edits.evicted.empty() && !HasEnded(*driver))
    Edit(pass, JobEdit::kHoldEnd, std::move(note));
}

void WatchDriverStart(Pass& pass) {
  const JobPtr& job = pass.attempt.job;
  const PodPtr& driver = pass.attempt.driver;
  if (!driver || !driver->Released() || driver->phase != api::Phase::kPending) return;

  const std::string& cause = driver->waits_for.str();
  Note note{.reason = "NotStarted",
            .message = fmt::format("Pod {} has quota and has not started{}{}", driver->meta.name,
                                   cause.empty() ? "" : ": ", cause),
            .warning = true};
  if (pass.report.why.empty()) pass.report.why = note.message;
  const bool usual = cause.empty() || cause == "ContainerCreating" || cause == "PodInitializing";
  if (!usual || pass.HasLasted("starting", kUsualStart)) pass.Explain(note);

  const api::Duration limit = job ? job->start_timeout : kOrphanStartTimeout;
  if (pass.IsCluster() || limit == api::Duration::zero() || !pass.HasLasted("starting", limit))
    return;
  note = {.reason = "DriverStartTimedOut",
          .message = fmt::format("Ending the attempt after {}: {}", api::FormatDuration(limit),
                                 note.message),
          .warning = true};
  if (!job || pass.HasLasted("starting", limit + kOperatorGrace))
    return pass.Delete(driver, std::move(note));
  if (job->edits.timed_out.empty()) Edit(pass, JobEdit::kTimeOut, std::move(note));
}

void FollowJobEdits(Pass& pass) {
  const JobPtr& job = pass.snapshot.job;
  const PodPtr& driver = pass.attempt.driver;
  if (!job || pass.attempt.id.empty()) return;
  if (job->edits.evicted == pass.attempt.id) FollowEviction(pass, job->edits);
  if (job->edits.timed_out == pass.attempt.id &&
      (!driver || driver->meta.terminating || driver->phase != api::Phase::kPending)) {
    Edit(pass, JobEdit::kEndTimeOut);
  }
}

}  // namespace quota
