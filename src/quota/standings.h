// How each ClusterQueue stands, for `queues`, `status` and the metrics. Workloads of every kind
// count.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/queue_config.h"
#include "quota/actions.h"

namespace quota {

// Amounts are sums over flavors.
struct Standing {
  std::string cohort;
  std::size_t tree = 0;  // The same for all queues that can borrow from each other.
  api::Resources guaranteed;
  api::Resources used;
  api::Resources borrowed;
  // Kueue does not record who lends. This is the queue's part of all that is borrowed, in
  // proportion to what it leaves unused and may lend.
  api::Resources lent;
  api::Resources free;    // On its best flavor, with what it could borrow.
  api::Resources unused;  // Of its own quota, on the flavor that has most.
  std::int64_t running_jobs = 0;
  std::vector<WorkloadPtr> line;  // The jobs that wait, in Kueue's order.
  // A job or an executor waits, though it would fit in the unused part of the guarantee.
  bool waits_below_guarantee = false;
};

// Whether it is a job, and not a running job's request for more, that waits for quota.
bool WaitsInLine(const api::Workload& workload);
// By Kueue's own words, why no free quota would admit it. Empty if some would.
std::string_view WhyBarred(const api::Workload& workload);
// Kueue may be set to leave a resource out, so only it can say that one is not covered.
bool LacksResource(const api::Workload& workload);
// Higher priority first, then the older.
bool IsAheadOf(const api::Workload& one, const api::Workload& other);
// Since its creation, or since it was last evicted.
api::Time WaitsSince(const api::Workload& workload);

api::ByName<Standing> Standings(const api::QueueConfig& queue_config,
                                const std::vector<WorkloadPtr>& workloads);

}  // namespace quota
