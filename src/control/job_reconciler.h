// Runs the ledger for one job: snapshot in, writes and events out.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "control/job_events.h"
#include "control/ledger_metrics.h"
#include "control/own_writes.h"
#include "control/queue_view.h"
#include "control/shared_view.h"
#include "control/usage_metrics.h"
#include "kube/work_queue.h"
#include "quota/reconcile.h"

namespace control {

// One thread at a time may call it.
class JobReconciler {
 public:
  // What the reconcilers of all jobs share.
  struct Context {
    kube::Client& client;
    kube::EventRecorder& events;
    const SharedView& view;
    const kube::Cache<api::Pod>& pods;
    const kube::Cache<api::Workload>& workloads;
    QueueGauges& gauges;
    UsageMetrics& usage;
    QueueView& queues;
    std::optional<api::Time> vacant_since;
    std::function<bool(const api::JobKind&)> can_suspend;
    api::Time term_start = Now();
  };

  JobReconciler(const Context& context, api::JobKey key)
      : context_(context), key_(std::move(key)) {}

  kube::WorkQueue::Outcome Reconcile();

  // Whether nothing would be lost by forgetting this job until its next change.
  [[nodiscard]] bool Idle() const;

 private:
  [[nodiscard]] quota::Snapshot TakeSnapshot() const;
  [[nodiscard]] std::optional<api::Meta> Cached(const Write& write) const;
  // Runs the ledger, answering its questions.
  std::expected<quota::Outcome, kube::Error> Decide(quota::Snapshot& snapshot);
  // Whether the API server agrees with the caches where a lag between them would do harm.
  std::expected<bool, kube::Error> Confirm(const quota::Snapshot& snapshot,
                                           const quota::Outcome& outcome);
  // Counts what has happened since the last call, and adds the meter's own writes.
  void Measure(const quota::Snapshot& snapshot, quota::Outcome& outcome);
  void Apply(const quota::Snapshot& snapshot, quota::Outcome& outcome);
  void Publish(const quota::Snapshot& snapshot, quota::Outcome outcome);
  std::optional<quota::Event> WhyNotQueued(const quota::Snapshot& snapshot);

  const Context& context_;
  api::JobKey key_;
  OwnWrites writes_;
  quota::Memory memory_;
  quota::Report report_;
  quota::Meter meter_;
  UsageMetrics::Account account_;
  quota::JobPtr last_job_;  // For the event that follows its last pod.
  bool backdated_ = false;
  std::vector<quota::Event> recorded_;
  std::optional<bool> namespace_is_managed_;
  OwnWrites::Clock::time_point rest_until_;
};

// Whether a job with no queue label would have been given one, had a replica answered.
bool MissedDefaultQueue(const api::Job& job, const api::QueueConfig& queue_config,
                        const api::Settings& settings);

}  // namespace control
