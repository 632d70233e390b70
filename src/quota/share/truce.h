// Under Any, executors evict another queue's base that borrows. If a job of their own queue waits
// that can start only by borrowing, it takes that room from them, and the other queue's executors
// evict it in turn, without end. So there they leave bases alone.
#pragma once

#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "quota/actions.h"
#include "quota/share/quota_tree.h"

namespace quota {

struct Truce {
  std::set<QuotaTree::Node> queues;
  // What the bases that Kueue is about to admit in their cohorts will take, by queue. A request for
  // that room would still be pending then, and evict them.
  std::vector<std::pair<QuotaTree::Node, QuotaTree::Load>> coming;
  std::optional<api::Time> wake;
};
Truce FindTruce(const api::QueueConfig& queue_config, const std::vector<WorkloadPtr>& workloads,
                api::Time now);

}  // namespace quota
