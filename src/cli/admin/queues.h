// `spark-kueue queues`: how each ClusterQueue stands.
#pragma once

#include "kube/client.h"

namespace admin {

struct QueuesOptions {
  bool watch = false;
  bool json = false;
};

// Returns the exit status. With `watch`, only on an error.
int Queues(kube::Client& client, const QueuesOptions& options);

}  // namespace admin
