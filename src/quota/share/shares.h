// How the jobs of a queue, and the queues of a cohort, share the room that is left for executors.
//
// We work out each job's share. Kueue does all the preempting, steered by the priorities of
// increments, so the admin's policy decides whether anything is taken. No I/O and no clock.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/queue_config.h"
#include "api/settings.h"
#include "quota/actions.h"

namespace quota {

// An increment's priority is incrementPriority less its rank.
namespace rank {
// An increment within its job's share has one rank for each higher priority among the other jobs.
inline constexpr std::int32_t kLastHolding = 99;
// Requests for a share that may preempt for it. The job furthest below its share comes first.
inline constexpr std::int32_t kClaiming = 100;
inline constexpr std::int32_t kPlaces = 4;
// Increments above their job's share, while somebody is claiming.
inline constexpr std::int32_t kSurplus = kClaiming + kPlaces;
// Requests for a share that may not preempt yet, in the same order.
inline constexpr std::int32_t kWaiting = kSurplus + 1;
inline constexpr std::int32_t kBeyondShare = kWaiting + kPlaces;
}  // namespace rank

std::int32_t PriorityAt(std::int32_t rank, const api::Settings& settings);

// What a running job reports of itself.
struct Demand {
  struct Pods {
    api::SharedShape sized;
    std::int64_t count = 0;
    bool operator==(const Pods&) const = default;
  };

  std::string attempt;
  std::int32_t priority = 0;
  std::int64_t held = 0;  // The executors that its increments held when it reported.
  std::vector<Pods> waiting;
  bool asked_ahead = false;  // Lately, for more than it needed.

  bool operator==(const Demand&) const = default;
};
using Demands = std::map<api::JobKey, Demand>;

struct JobShare {
  std::int32_t holding_rank = 0;
  std::set<std::string> surplus;  // The uids of the increments to rank as surplus.
  // The executors that its increments may hold and ask for at `asking_rank`. Any number if unset.
  std::optional<std::int64_t> limit;
  std::int32_t asking_rank = 0;
  std::int64_t beyond = 0;  // How many more it may ask for at a time, at the lowest rank.
  bool above = false;  // Room that its executors leave must go back, and not to their replacements.
  std::optional<std::int64_t> at_once;  // The most for one increment.
  bool in_the_way = false;  // Whatever it asked for now, a preemptor would take from it again.

  bool operator==(const JobShare&) const = default;
};

// What a preemption costs one Workload.
struct Yield {
  api::JobKey job;
  std::string preemptor;  // Its uid.
  std::int32_t held = 0;  // The executors that it held when this was decided.
  std::int32_t keep = 0;
  // It stays evicted for now, and loses nothing, while others make room.
  bool waits = false;
  bool whole = false;
  bool spares_a_base = false;  // It was not evicted itself.
  bool missed = false;         // Kueue means to evict it, and does not.

  bool operator==(const Yield&) const = default;
};

struct Shares {
  std::map<api::JobKey, JobShare> jobs;  // None for a job that nobody contends with.
  std::set<std::string>
      contended_queues;  // A job that is not listed yet must ask at the lowest rank there.
  std::map<std::string, Yield> yields;  // By the Workload's uid.
  // By ClusterQueue and flavor: the free quota that nothing waits for. Below zero where too little.
  api::ByName<api::ByName<api::Resources>> unwanted;

  bool operator==(const Shares&) const = default;
};

// Losing it only delays a preemption.
struct Waiter {
  api::Time below_since;
  std::int64_t held = 0;
  std::optional<api::Time>
      fits_since;  // Since then there has been room that Kueue has not given it.
};
using Waiters = std::map<api::JobKey, Waiter>;

struct SharingOutcome {
  Shares shares;
  Waiters waiters;
  std::optional<api::Time> wake;
};

// The jobs that must act on a change of shares.
std::set<api::JobKey> AffectedJobs(const Shares& before, const Shares& after,
                                   const Demands& demands);

// `workloads` are all of the cluster's.
SharingOutcome Share(const api::QueueConfig& queue_config, const api::Settings& settings,
                     const std::vector<WorkloadPtr>& workloads, const Demands& demands,
                     const Waiters& waiters, api::Time now);

}  // namespace quota
