// A model of Kueue with one ClusterQueue: BestEffortFIFO, partial admission, LowerPriority
// preemption, admission checks and slices.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/simulation/api_server.h"

namespace sim {

class Kueue {
 public:
  struct Queue {
    std::map<std::string, int> flavors;  // CPUs.
    NodeLabels labels;
    bool preempts = true;
    bool has_check = false;
    int drivers = INT32_MAX;
  };

  Kueue(ApiServer& server, Queue queue) : server_(server), queue_(std::move(queue)) {}

  // Makes at most one decision. False if there was none to make.
  bool Step();
  void Evict(const api::Workload& workload, const std::string& reason);

  [[nodiscard]] int Free(const std::string& flavor) const;
  [[nodiscard]] const Queue& queue() const { return queue_; }

 private:
  enum class Try : std::uint8_t { kNoRoom, kAwaitsVictims, kDecided };

  bool Maintain(const api::Workload& workload);
  Try Schedule(const api::Workload& workload);
  Try Preempt(const api::Workload& workload, const std::string& flavor, int missing);
  void Admit(const api::Workload& workload, const std::string& flavor, int count);
  [[nodiscard]] quota::WorkloadPtr Replaced(const api::Workload& slice) const;
  [[nodiscard]] bool HasDriverSlotFor(const api::Workload& workload) const;

  ApiServer& server_;
  Queue queue_;
};

// Empty without a reservation.
std::string FlavorOf(const api::Workload& workload);

}  // namespace sim
