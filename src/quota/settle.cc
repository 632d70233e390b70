#include "quota/settle.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "quota/driver.h"
#include "quota/phases.h"
#include "quota/queue_risks.h"

namespace quota {
namespace {

using api::Role;

// A cluster's StatefulSets make its pods again within moments, unless they are gone themselves.
constexpr api::Duration kEmptyClusterGrace = std::chrono::seconds(10);

void Tally(Pass& pass) {
  const Attempt& attempt = pass.attempt;
  Report& report = pass.report;
  const auto hold = [&report](const WorkloadPtr& workload) {
    if (!workload || !workload->Reserved() || !workload->active) return;
    report.held += workload->Total();
    const api::PodSet* executors = workload->Find(Role::kExecutor);
    if (executors != nullptr && workload->Is("Admitted") &&
        workload->Annotation(names::kForPoolAnnotation).empty()) {
      report.granted += executors->Held();
    }
  };
  hold(attempt.base);
  std::ranges::for_each(attempt.increments, hold);
  report.held.Erase(names::kDriversResource);

  for (const PodPtr& pod : attempt.Released()) report.used += pod->Charge();
  for (const PodPtr& pod : attempt.executors) {
    if (pod->meta.terminating) continue;
    ++report.wanted;
    report.running += pod->Released() ? 1 : 0;
    report.ready += pod->Released() && pod->ready ? 1 : 0;
  }
  if (attempt.base) {
    report.queue = attempt.base->queue;
    report.mode = ParseMode(attempt.base->Annotation(names::kModeAnnotation));
  }
}

bool IsOver(Pass& pass) {
  const Attempt& attempt = pass.attempt;
  const PodPtr& driver = attempt.driver;
  if (!attempt.job && !attempt.orphaned) return true;
  const bool terminated = attempt.job && attempt.job->Terminated();
  if (!pass.IsCluster()) {
    // The operator may keep the driver of a terminated application, running or not yet started.
    return !driver || driver->Finished() || driver->meta.terminating ||
           (terminated && driver->phase == api::Phase::kPending);
  }
  if (terminated) return true;
  if (!attempt.Pods(Role::kDriver).empty() || !attempt.executors.empty()) return false;
  return !attempt.base || pass.HasLasted("empty", kEmptyClusterGrace);
}

// An attempt that began before the install, or outlived an uninstall, stays out of the queue.
bool LetThroughUnqueued(Pass& pass) {
  const Attempt& attempt = pass.attempt;
  if (!attempt.driver || attempt.driver->queued || (attempt.base && attempt.base->Ours()))
    return false;
  if (!attempt.job) return false;
  for (const PodPtr& pod : attempt.executors) {
    if (pod->gated) pass.Write(ReleasePod{.pod = pod});
  }
  return true;
}

void TidyWorkloads(Pass& pass) {
  const Attempt& attempt = pass.attempt;
  // Pods rest on the chosen base alone. Under slices it has taken over all that these held.
  for (const WorkloadPtr& base : attempt.surplus) pass.Retire(base);
  for (const WorkloadPtr& workload : attempt.finished) {
    if (std::ranges::contains(workload->finalizers, names::kFinalizer)) {
      pass.Write(DropFinalizer{workload});
    } else if (workload->part == api::Part::kIncrement || attempt.base) {
      pass.Retire(workload);
    }
  }
}

void ReportLostPods(Pass& pass) {
  for (const PodPtr& pod : pass.attempt.Released()) {
    if (pod->lost_at) pass.Reached(*pod->lost_at);
  }
  const std::vector<PodPtr>& lost = pass.attempt.lost;
  if (lost.empty()) return;
  pass.outcome.notes.push_back(
      {.reason = "PodStuckTerminating",
       .message = fmt::format(
           "Pod {}{} is still terminating long after its grace period, and no longer holds quota; "
           "check its node and its finalizers",
           std::ranges::min(lost, {}, [](const PodPtr& pod) { return pod->meta.name; })->meta.name,
           lost.size() == 1 ? "" : fmt::format(", like {} more,", lost.size() - 1)),
       .warning = true});
}

void ReportOverdraft(Pass& pass) {
  const std::int64_t pods = pass.report.overdraft;
  if (pods > 0) {
    pass.Explain({.reason = "Overdraft",
                  .message = fmt::format(
                      "No quota covers {} of its pods. {}s that get none within {} are deleted",
                      pods, pass.IsCluster() ? "Worker" : "Executor",
                      api::FormatDuration(pass.settings.overdraft_deadline)),
                  .warning = true});
  } else if (pass.memory.overdrawn) {
    pass.outcome.notes.push_back(
        {.reason = "OverdraftSettled", .message = "Quota covers all its pods again"});
  }
  pass.memory.overdrawn = pods > 0;
}

// The warnings at submission miss a later change of policy, and GitOps tools hide them.
void WarnOfRiskyQueue(Pass& pass) {
  if (!pass.attempt.job || pass.report.state != State::kRunning || !pass.report.mode) return;
  if (auto risk = FindRiskOfGrowth(*pass.snapshot.catalog, pass.attempt.base->cluster_queue,
                                   *pass.report.mode)) {
    pass.outcome.notes.push_back(
        {.reason = "RiskyQueue", .message = std::move(*risk), .warning = true});
  }
}

void SettleAttempt(Pass& pass) {
  const WorkloadPtr& base = pass.attempt.base;
  FollowJobEdits(pass);
  if (LetThroughUnqueued(pass)) return;
  Tally(pass);
  TidyWorkloads(pass);
  if (base && !base->Ours()) pass.memory.had_operator_base = !pass.IsCluster();

  // The operator makes no pod until its Workload is admitted.
  const bool before_driver = base && !base->Ours() && !pass.attempt.driver &&
                             pass.attempt.executors.empty() && pass.attempt.increments.empty();
  if (!before_driver && IsOver(pass)) {
    End(pass);
  } else if (!before_driver && base && base->Leaving()) {
    Vacate(pass);
  } else if (before_driver || !base || !base->Usable()) {
    Wait(pass);
  } else {
    Run(pass);
  }
  ReportLostPods(pass);
  ReportOverdraft(pass);
  WarnOfRiskyQueue(pass);
}

// Amounts add up. The rest comes from the attempt that is furthest along.
void Merge(Report& total, Report one) {
  if (one.state > total.state) std::swap(total, one);
  total.wanted += one.wanted;
  total.granted += one.granted;
  total.running += one.running;
  total.ready += one.ready;
  total.overdraft += one.overdraft;
  total.held += one.held;
  total.used += one.used;
}

}  // namespace

std::string_view StateName(State state) {
  switch (state) {
    case State::kIdle:
      return "idle";
    case State::kEnding:
      return "ending";
    case State::kWaiting:
      return "waiting";
    case State::kEvicted:
      return "evicted";
    case State::kRunning:
      return "running";
  }
  return {};
}

Outcome Settle(const Snapshot& snapshot, Memory memory, api::Time now) {
  Outcome outcome;
  for (const Attempt& attempt : GroupAttempts(snapshot, now)) {
    Pass pass(snapshot, attempt, outcome, std::move(memory[attempt.id]), now);
    SettleAttempt(pass);
    Merge(outcome.report, std::move(pass.report));
    outcome.memory[attempt.id] = std::move(pass.memory);
  }
  if (snapshot.job) {
    if (outcome.report.queue.empty()) outcome.report.queue = snapshot.job->queue;
    if (!outcome.report.mode && snapshot.plan->errors.empty())
      outcome.report.mode = snapshot.plan->mode;
  }
  return outcome;
}

}  // namespace quota
