// `spark-kueue doctor`. Its only writes are dry runs.
#pragma once

#include <string>

#include "kube/client.h"

namespace admin {

struct DoctorOptions {
  std::string ns;  // Whose queues and jobs to check. Empty for all.
  bool json = false;
};

// Returns the exit status. Warnings do not change it.
int Doctor(kube::Client& client, const DoctorOptions& options);

}  // namespace admin
