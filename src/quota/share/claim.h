// A running job's executors beyond its base: those that it has quota for, and those that wait.
#pragma once

#include <cstdint>
#include <vector>

#include "quota/share/quota_tree.h"
#include "quota/share/shares.h"

namespace quota {

// Executors of one size.
struct Batch {
  WorkloadPtr increment;  // Null for those that wait.
  QuotaTree::Load load;   // Of one.
  std::int64_t count = 0;
};

struct Claim {
  api::JobKey job;
  QuotaTree::Node queue = 0;
  std::int32_t priority = 0;
  std::vector<double> base;    // What its base and driver use, by column.
  std::vector<Batch> batches;  // Oldest increment first, and then those that wait.
  std::int64_t held = 0;
  std::int64_t waiting = 0;
  bool preempting = false;   // Kueue is making room for one of its requests.
  bool loses_whole = false;  // Its increments cannot give back a part.
};

// Whether it has admission checks or a topology assignment.
bool GoesWhole(const api::Workload& workload);

// By the root of their cohort.
using Claims = std::map<QuotaTree::Node, std::vector<Claim>>;

// For each running job that grows by increments.
Claims FindClaims(const api::QueueConfig& queue_config, const QuotaTree& tree,
                  const std::vector<WorkloadPtr>& workloads, const Demands& demands);

}  // namespace quota
