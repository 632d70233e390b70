// The ledger: the pods and Workloads of one job in, the writes that bring them into balance out.
// No I/O and no clock.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/catalog.h"
#include "api/settings.h"
#include "quota/actions.h"
#include "quota/plan.h"
#include "quota/starvation.h"

namespace quota {

// REQUIRES: it shows every write that an earlier Outcome led to.
struct Snapshot {
  api::JobKey key;
  // Null only if the API server has confirmed that the job is gone. Likewise, a pod or Workload
  // that names another uid must belong to an earlier job of this name.
  JobPtr job;
  std::shared_ptr<const Plan> plan;  // Null without a job.
  std::vector<PodPtr> pods;
  std::vector<WorkloadPtr> workloads;
  std::shared_ptr<const api::Catalog> catalog;
  api::Settings settings;
  std::shared_ptr<const Starved> starved;  // May be null.
  bool can_suspend = false;                // The job's CRD has spec.suspend.
  std::set<std::string> refused;           // The names of the objects whose last write was refused.

  // Answers to an Outcome's questions.
  api::SharedShape probed_executor;
  api::ByName<api::StringMap> node_labels;  // By kubernetes.io/hostname.
};

// Timers, carried from one call to the next. Losing them only delays what they would trigger.
struct AttemptMemory {
  std::map<std::string, api::Time> since;                     // By what is being timed.
  std::map<std::string, std::vector<api::Time>> spare_since;  // By pool; one entry a spare pod.
  std::optional<std::set<std::string>> waiting;  // The uids that the last call left at the gate.
  // Gated executors that we deleted, and that Spark has until `replaced_by` to create again.
  std::vector<PodPtr> replaced;
  api::Time replaced_by;
  std::int64_t demand = 0;  // The pods that waited before that.
  api::Time ask_after;
  int refused_increments = 0;
  std::int64_t last_increment = 0;
  bool had_operator_base = false;
  bool overdrawn = false;
};
using Memory = std::map<std::string, AttemptMemory>;

enum class State : std::uint8_t { kIdle, kEnding, kWaiting, kEvicted, kRunning };

std::string_view StateName(State state);

// The job's standing, for metrics and for `status`.
struct Report {
  State state = State::kIdle;
  std::optional<Mode> mode;
  std::string queue;
  std::string why;           // What it waits for, if anything.
  std::int64_t wanted = 0;   // Executors that exist and have not ended, gated or not.
  std::int64_t granted = 0;  // Executors that quota is held for.
  std::int64_t running = 0;  // Those past the gate.
  std::int64_t ready = 0;
  std::int64_t overdraft = 0;  // Released pods that no quota covers.
  api::Resources held;
  api::Resources used;
};

struct Outcome {
  // They do not depend on each other: any of them may land, in any order.
  std::vector<Action> actions;
  std::vector<Note> notes;  // What holds now. Each is worth telling when it changes.
  std::optional<api::Time> wake;
  Report report;
  Memory memory;

  // Questions. Call again with the answer in the snapshot, and drop this outcome.
  PodPtr probe_for;       // The driver whose executors should be tried by a dry run.
  std::string node_name;  // The node whose labels are needed.
};

Outcome Settle(const Snapshot& snapshot, Memory memory, api::Time now);

}  // namespace quota
