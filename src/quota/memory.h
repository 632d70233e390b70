// What the ledger carries from one call to the next. Each member belongs to one step, and losing
// any of it only delays something.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "quota/actions.h"
#include "quota/starvation.h"
#include "quota/timers.h"

namespace quota {

// Of requests for more quota that were turned down.
struct Backoff {
  api::Time until;
  int refusals = 0;
};

struct WriteOffMemory {
  std::optional<std::set<std::string>> waiting;  // The uids that the last call left at the gate.
  // Gated executors that we deleted, and that Spark has until `replaced_by` to create again.
  std::vector<PodPtr> replaced;
  api::Time replaced_by;
  std::int64_t demand = 0;  // How many waited before that.
};

struct AttemptMemory {
  Timers::Running timers;
  std::map<std::string, std::vector<api::Time>> spare_since;  // By pool; one entry a spare pod.
  Backoff backoff;
  api::Time ahead_until;  // Spare room may be what it asked for ahead of need.
  WriteOffMemory write_off;
  std::map<std::string, std::int32_t> keep;  // By Workload uid: what a preemption leaves it.
  Starved stands_back_from;
  std::int64_t last_increment = 0;
  bool had_operator_base = false;
  bool overdrawn = false;
};
using Memory = std::map<std::string, AttemptMemory>;  // By attempt.

}  // namespace quota
