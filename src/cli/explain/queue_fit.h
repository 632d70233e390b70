// Whether a plan could ever fit a ClusterQueue: in an empty queue, on its best flavors.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/json.h"
#include "api/resources.h"
#include "quota/plan.h"

namespace explain {

struct QueueQuota {
  struct Flavor {
    api::Resources nominal;
    api::Resources with_borrowing;
  };
  // Each pod set takes all the resources of a group from one of its flavors.
  struct Group {
    api::Resources covered;  // Only the names matter.
    std::vector<Flavor> flavors;
  };

  std::string name;
  std::vector<Group> groups;
};

QueueQuota DecodeQueueQuota(api::Json cluster_queue);

struct QueueFit {
  bool ever = false;
  std::string verdict;  // A sentence that names the queue.
};

QueueFit FitQueue(const quota::Plan& plan, api::JobKind kind, const QueueQuota& queue);

}  // namespace explain
