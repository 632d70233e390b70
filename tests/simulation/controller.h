// The real ledger, inside a model of the controller's loop: late caches, and writes that land one
// by one, in any order, or not at all.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "tests/simulation/spark.h"

namespace sim {

using ReconcileFunction =
    std::function<quota::Outcome(const quota::Snapshot&, quota::Memory, api::Time)>;

class Controller {
 public:
  Controller(ApiServer& server, api::QueueConfig queue_config, api::Settings settings,
             ReconcileFunction reconcile = quota::Reconcile);

  // Decides, unless earlier writes for the job are still under way or not yet in the cache.
  void Reconcile(const SparkJob& job);

  [[nodiscard]] const std::vector<quota::Change>& in_flight() const { return in_flight_; }
  // Lets one write reach the server. If its reply is lost, it is sent again later.
  bool Land(std::size_t index, bool reply_is_lost);
  void Reject(std::size_t index);
  // Forgets everything, and starts from a fresh list.
  void Crash();
  void SweepForStarvation();
  // Returns whether any share has changed.
  bool SweepShares();

  [[nodiscard]] const quota::Report& ReportOf(const SparkJob& job) {
    return jobs_[job.key().name].report;
  }
  [[nodiscard]] std::optional<api::Time> NextWake() const;
  [[nodiscard]] std::vector<quota::WorkloadPtr> CachedWorkloads() const;
  [[nodiscard]] const api::Settings& settings() const { return common_.settings; }
  [[nodiscard]] bool holds_growth() const { return !starved_->empty(); }

 private:
  struct JobState {
    quota::Memory memory;
    quota::Report report;
    std::optional<api::Time> wake;
    std::vector<quota::Change> unseen;
    std::vector<std::string> decided_on;  // Versions. Without a change or a timer, nothing runs.
  };

  ApiServer& server_;
  quota::Snapshot common_;
  ReconcileFunction reconcile_;
  std::map<std::string, JobState> jobs_;
  std::vector<quota::Change> in_flight_;
  std::shared_ptr<const quota::Starved> starved_ = std::make_shared<const quota::Starved>();
  int sweeps_that_changed_ = 0;
  quota::Demands demands_;
  quota::Waiters waiters_;
  std::optional<api::Time> shares_wake_;
  // What the last sweep saw.
  quota::Demands swept_demands_;
  std::vector<quota::WorkloadPtr> swept_workloads_;
};

// The name of the job that a change is for.
const std::string& JobOf(const quota::Change& change);

}  // namespace sim
