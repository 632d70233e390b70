// Finds the quota that a long-waiting Workload lacks only because increments hold it. Growth stands
// back from that quota, or it would retake every bit of room that comes free.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "api/queue_config.h"
#include "quota/actions.h"

namespace quota {

struct QuotaKey {
  std::string cluster_queue;
  std::string flavor;
  std::string resource;

  auto operator<=>(const QuotaKey&) const = default;
};
using Starved = std::set<QuotaKey>;

// For the Workloads that have waited since `before`, and that would fit the nominal quota.
Starved FindStarved(const api::QueueConfig& queue_config, const std::vector<WorkloadPtr>& workloads,
                    api::Time before);

// The part of it that the Workload's executors use.
Starved UsedBy(const Starved& starved, const api::Workload& workload);

}  // namespace quota
