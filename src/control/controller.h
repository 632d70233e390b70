// One term of leadership.
#pragma once

#include <stop_token>

#include "control/shared_view.h"
#include "control/usage_metrics.h"

namespace control {

// Reconciles every job until `stop` is requested. It lists pods and Workloads afresh, so it starts
// from all that the leader before it wrote. `vacant_since` is when that one stopped counting usage.
void Lead(kube::Client& guarded, kube::EventRecorder& events, SharedView& view, UsageMetrics& usage,
          std::optional<api::Time> vacant_since, const std::stop_token& stop);

}  // namespace control
