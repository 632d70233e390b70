// `spark-kueue uninstall`. Every step starts from what the cluster holds now, so it can be run
// again.
#pragma once

#include <string>

#include "kube/client.h"

namespace admin {

struct UninstallOptions {
  std::string ns;  // Of the install. Found from the cluster if empty.
  bool dry_run = false;
  bool yes = false;
  bool drain_only = false;  // Leaves the Deployment and its accessories, which Helm deletes.
  bool json = false;
};

// Returns the exit status.
int Uninstall(kube::Client& client, const UninstallOptions& options);

}  // namespace admin
