// One term of leadership.
#pragma once

#include <stop_token>

#include "control/shared_view.h"

namespace control {

// Reconciles every job until `stop` is requested. It lists pods and Workloads afresh, so it starts
// from all that the leader before it wrote.
void Lead(kube::Client& guarded, kube::EventRecorder& events, SharedView& view,
          const std::stop_token& stop);

}  // namespace control
