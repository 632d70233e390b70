#include "control/job_reconciler.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "control/job_events.h"
#include "control/lookups.h"
#include "control/snapshot.h"
#include "telemetry/log.h"

namespace control {
namespace {

using namespace std::chrono_literals;
using Clock = OwnWrites::Clock;

// The cache's own change wakes us sooner. This is for the cases in which none comes.
constexpr auto kLookAgain = 250ms;

// A pass reads every pod. So a large job rests after one: the events of a burst then share passes,
// and a huge job takes a bounded share of a core.
Clock::duration RestAfter(Clock::duration decision, std::size_t pods) {
  constexpr std::size_t kFewPods = 50;
  return pods <= kFewPods ? 0s : std::max<Clock::duration>(50ms, 9 * decision);
}

// Whether the ledger would take something for the remains of a job that is gone.
bool NamesAnotherJob(const quota::Snapshot& snapshot) {
  if (!snapshot.job) return true;
  const auto other = [&](const std::string& uid) {
    return !uid.empty() && uid != snapshot.job->meta.uid;
  };
  return std::ranges::any_of(snapshot.workloads, other, &api::Workload::job_uid) ||
         std::ranges::any_of(snapshot.pods, [&other](const quota::PodPtr& pod) {
           return pod->role == api::Role::kDriver && other(pod->owner_uid);
         });
}

bool CreatesBase(const quota::Action& action) {
  const auto* create = std::get_if<quota::CreateWorkload>(&action.change);
  return create != nullptr && create->workload.role == api::WorkloadRole::kBase;
}

}  // namespace

bool MissedDefaultQueue(const api::Job& job, const api::QueueConfig& queue_config,
                        const api::Settings& settings) {
  if (!job.queue.empty() || job.terminated) return false;
  const api::LocalQueue* fallback = queue_config.FindLocalQueue(job.meta.ns, names::kDefaultQueue);
  return settings.manage_jobs_without_queue_name ||
         (fallback != nullptr && fallback->created <= job.meta.created);
}

kube::WorkQueue::Outcome JobReconciler::Reconcile() {
  const Clock::time_point start = Clock::now();
  if (start < rest_until_) {
    return {.again_after = std::chrono::ceil<std::chrono::milliseconds>(rest_until_ - start)};
  }
  // With a broken watch, pods could look gone that are not.
  if (!context_.pods.Current() || !context_.workloads.Current()) return {.again_after = kLookAgain};
  const OwnWrites::Wait wait =
      writes_.Check(context_.client, [this](const Write& write) { return Cached(write); }, start);
  if (wait == OwnWrites::Wait::kForCache) return {.again_after = kLookAgain};
  if (wait == OwnWrites::Wait::kForServer) return {.again_after = 1s};

  quota::Snapshot snapshot = TakeSnapshot();
  auto outcome = Decide(snapshot);
  const auto confirmed =
      outcome.and_then([&](const auto& decided) { return Confirm(snapshot, decided); });
  if (!confirmed) {
    telemetry::Warn("could not read from the API server",
                    {{"job", api::ToString(key_)}, {"error", Brief(confirmed.error())}});
    return {.failed = true};
  }
  if (!*confirmed) return {.again_after = kLookAgain};

  Measure(snapshot, *outcome);
  Apply(snapshot, *outcome);
  kube::WorkQueue::Outcome result;
  if (outcome->wake) result.again_after = std::max(*outcome->wake - Now(), api::Duration(1));
  if (!writes_.empty()) result.again_after = std::min(result.again_after.value_or(1h), kLookAgain);
  Publish(snapshot, std::move(*outcome));
  return result;
}

bool JobReconciler::Idle() const {
  return writes_.empty() && writes_.Refused().empty() && recorded_.empty() && meter_.empty() &&
         report_.state == quota::State::kIdle &&
         std::ranges::all_of(memory_,
                             [](const auto& attempt) { return attempt.second.timers.empty(); });
}

quota::Snapshot JobReconciler::TakeSnapshot() const {
  quota::Snapshot snapshot = control::TakeSnapshot(
      key_, context_.view.Find(key_).get(),
      [this](const std::string& group) { return context_.pods.Group(group); },
      [this](const std::string& group) { return context_.workloads.Group(group); });
  snapshot.queue_config = context_.view.QueueConfig();
  snapshot.settings = *context_.view.Settings();
  snapshot.can_suspend = key_.kind->operator_may_queue && context_.can_suspend(*key_.kind);
  snapshot.refused = writes_.Refused();
  context_.queues.AddTo(snapshot);
  FindPreemptors(context_.workloads, snapshot);
  return snapshot;
}

std::optional<api::Meta> JobReconciler::Cached(const Write& write) const {
  const auto meta = [&write](const auto& cache) -> std::optional<api::Meta> {
    const auto object = cache.Get(write.target.ns, write.target.name);
    return object ? std::optional(object->meta) : std::nullopt;
  };
  if (write.resource.plural == kube::kPods.plural) return meta(context_.pods);
  if (write.resource.plural == kube::kWorkloads.plural) return meta(context_.workloads);
  return meta(context_.view.Jobs(*key_.kind));
}

std::expected<quota::Outcome, kube::Error> JobReconciler::Decide(quota::Snapshot& snapshot) {
  std::vector<quota::Event> events;
  while (true) {
    const Clock::time_point start = Clock::now();
    quota::Outcome outcome = quota::Reconcile(snapshot, memory_, Now());
    const Clock::time_point end = Clock::now();
    rest_until_ = end + RestAfter(end - start, snapshot.pods.size());
    if (outcome.questions.probe_for) {
      const auto probed = ProbeExecutor(context_.client, *outcome.questions.probe_for);
      snapshot.probed_executor = probed.value_or(snapshot.plan->executors.sized);
      if (probed) continue;
      events.push_back(
          {.reason = "ProbeFailed",
           .message = fmt::format("A dry run of its {} pod failed, and the real ones may too: {}",
                                  key_.kind->RoleName(api::Role::kExecutor), Brief(probed.error())),
           .warning = true});
    } else if (!outcome.questions.node_name.empty()) {
      auto labels = NodeLabels(context_.client, outcome.questions.node_name);
      if (!labels) return std::unexpected(std::move(labels.error()));
      snapshot.node_labels[outcome.questions.node_name] = std::move(*labels);
    } else {
      outcome.events.insert(outcome.events.end(), events.begin(), events.end());
      return outcome;
    }
  }
}

std::expected<bool, kube::Error> JobReconciler::Confirm(const quota::Snapshot& snapshot,
                                                        const quota::Outcome& outcome) {
  // A session has no cache but that of its pods.
  if (outcome.actions.empty() || !key_.kind->HasDriver()) return true;
  if (NamesAnotherJob(snapshot)) {
    const auto uid = JobUid(context_.client, key_);
    if (!uid) return std::unexpected(uid.error());
    if (*uid != (snapshot.job ? snapshot.job->meta.uid : "")) return false;
  }
  if (!snapshot.job || !key_.kind->HasOperator() ||
      std::ranges::none_of(outcome.actions, CreatesBase))
    return true;
  return OperatorWorkload(context_.client, *snapshot.job).transform(std::logical_not());
}

void JobReconciler::Measure(const quota::Snapshot& snapshot, quota::Outcome& outcome) {
  const api::Time now = Now();
  quota::Report& report = outcome.report;
  auto account = UsageMetrics::AccountOf(*snapshot.queue_config, key_.ns, report.queue);
  report.queue = account.queue;
  context_.usage.Replace(account_, report_, account, report);
  account_ = std::move(account);
  if (!std::exchange(backdated_, true) && context_.vacant_since && report.since &&
      *report.since < context_.term_start && now < context_.term_start + 1min) {
    const api::Time from = std::max(*context_.vacant_since, *report.since);
    if (from < now) context_.usage.Backdate(account_, report, now - from);
  }

  quota::Meter::Reading reading = meter_.Advance(snapshot, outcome.attempts, now);
  context_.usage.Count(account_, reading);
  if (snapshot.job) last_job_ = snapshot.job;
  for (const quota::Totals& totals : reading.ended)
    RecordEnd(context_.events, key_, last_job_.get(), account_.queue, totals);
  if (reading.wake) outcome.wake = std::min(outcome.wake.value_or(*reading.wake), *reading.wake);
  if (reading.checkpoints.empty()) return;
  std::ranges::move(reading.checkpoints, std::back_inserter(outcome.actions));
  outcome.actions = quota::OneForEachObject(std::move(outcome.actions));
}

void JobReconciler::Apply(const quota::Snapshot& snapshot, quota::Outcome& outcome) {
  const auto rests = [&](const quota::Action& action) {
    const auto rest = writes_.RestsUntil(quota::Target(action.change).name) - Clock::now();
    if (rest <= 0s) return false;
    const api::Time until = Now() + std::chrono::ceil<api::Duration>(rest);
    outcome.wake = std::min(outcome.wake.value_or(until), until);
    return true;
  };
  std::erase_if(outcome.actions, rests);
  // New Workloads first, so that Kueue works on them while pods are being released. Bookkeeping
  // last.
  std::ranges::stable_sort(outcome.actions, {}, [](const quota::Action& action) {
    return std::pair(!std::holds_alternative<quota::CreateWorkload>(action.change),
                     !std::holds_alternative<quota::ReleasePod>(action.change));
  });
  std::vector<Write> writes;
  writes.reserve(outcome.actions.size());
  for (const quota::Action& action : outcome.actions) writes.push_back(ToWrite(action.change));
  const std::vector<kube::Reply> replies =
      writes_.Send(context_.client, std::move(writes), Clock::now());

  bool all_well = true;
  for (std::size_t index = 0; index < replies.size(); ++index) {
    const quota::Action& action = outcome.actions[index];
    if (replies[index]) {
      if (action.event) Record(context_.events, key_, snapshot.job.get(), *action.event);
      const auto* release = std::get_if<quota::ReleasePod>(&action.change);
      if (release != nullptr && release->pod->gated) ObserveGateWait(*release->pod, Now());
      const auto* deletion = std::get_if<quota::DeletePod>(&action.change);
      if (deletion != nullptr && !deletion->cause.empty() && meter_.CountLost(*deletion->pod))
        context_.usage.CountLost(account_, deletion->cause);
      continue;
    }
    const kube::Error& error = replies[index].error();
    const bool creates = std::holds_alternative<quota::CreateWorkload>(action.change);
    if (!creates && (error.Conflict() || error.NotFound())) continue;  // The cache was behind.
    outcome.wake = Now();
    if (!std::exchange(all_well, false)) continue;  // One event is enough.
    outcome.events.push_back(
        {.reason = "WriteFailed",
         .message = fmt::format("Could not write {}, and will try again: {}",
                                quota::Target(action.change).name, Brief(error)),
         .warning = true});
  }
}

void JobReconciler::Publish(const quota::Snapshot& snapshot, quota::Outcome outcome) {
  if (auto event = WhyNotQueued(snapshot)) outcome.events.push_back(std::move(*event));
  for (const quota::Event& event : outcome.events) {
    if (!std::ranges::contains(recorded_, event))
      Record(context_.events, key_, snapshot.job.get(), event);
  }
  recorded_ = std::move(outcome.events);
  memory_ = std::move(outcome.memory);
  context_.queues.OnDemand(key_, std::move(outcome.demand));

  quota::Report& report = outcome.report;
  if (report.overdraft > 0 && report_.overdraft == 0) CountOverdraft();
  context_.gauges.Replace(key_.ns, report_, report);
  report_ = std::move(report);
}

std::optional<quota::Event> JobReconciler::WhyNotQueued(const quota::Snapshot& snapshot) {
  if (!snapshot.job || !key_.kind->HasOperator() ||
      snapshot.queue_config->Namespace(key_.ns).Observed())
    return std::nullopt;
  const api::Job& job = *snapshot.job;
  const bool runs_unqueued = std::ranges::any_of(snapshot.pods, [](const quota::PodPtr& pod) {
    return pod->role == api::Role::kDriver && !pod->queued && !pod->observed && !pod->Finished();
  });
  const bool predates_us = !job.queue.empty() && runs_unqueued && snapshot.workloads.empty();
  if (!predates_us && !MissedDefaultQueue(job, *snapshot.queue_config, snapshot.settings))
    return std::nullopt;
  if (!namespace_is_managed_) {
    const auto matches =
        NamespaceMatches(context_.client, key_.ns, snapshot.settings.managed_namespace_selector);
    if (matches) namespace_is_managed_ = *matches;
  }
  if (!namespace_is_managed_.value_or(false)) return std::nullopt;
  return quota::Event{
      .reason = "NotQueued",
      .message = predates_us
                     ? "This attempt runs outside its queue, because it began before spark-kueue "
                       "saw the queue label; submit the job again to queue it"
                     : fmt::format("It runs outside any queue, because spark-kueue did not see it "
                                   "being created; submit it again, or add the label {}",
                                   names::kQueueLabel),
      .warning = true};
}

}  // namespace control
