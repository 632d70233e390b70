// What the leader knows of whole queues: each job's share, and which quota is starved. The jobs'
// reconcilers report to it and read from it. Any thread may call.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "control/shared_view.h"
#include "kube/work_queue.h"
#include "quota/snapshot.h"

namespace control {

class QueueView {
 public:
  // Calls `wake` for each job that must act on a change, with null for all.
  QueueView(const SharedView& view, const kube::Cache<api::Workload>& workloads,
            std::function<void(const api::JobKey*)> wake);
  // The queue's thread reads this object.
  ~QueueView() { Stop(); }

  // REQUIRES: the caches are synced.
  void Start();
  void Stop() { sweeps_.Stop(); }

  void OnWorkload(const api::Workload& workload);
  void OnConfig();
  void OnDemand(const api::JobKey& job, std::optional<quota::Demand> demand);

  void AddTo(quota::Snapshot& snapshot) const;

 private:
  using Clock = std::chrono::steady_clock;

  kube::WorkQueue::Outcome SweepShares();
  kube::WorkQueue::Outcome SweepStarvation();

  const SharedView& view_;
  const kube::Cache<api::Workload>& workloads_;
  const std::function<void(const api::JobKey*)> wake_;

  mutable std::mutex mutex_;  // Guards the next three.
  quota::Demands demands_;
  std::shared_ptr<const quota::Shares> shares_;
  std::shared_ptr<const quota::Starved> starved_ = std::make_shared<const quota::Starved>();

  quota::Waiters waiters_;
  quota::Starved starved_last_time_;
  Clock::time_point rest_until_;
  kube::WorkQueue sweeps_;
};

}  // namespace control
