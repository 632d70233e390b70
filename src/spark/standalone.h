// Reading what a standalone cluster offers, and what an application asks of one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "spark/conf.h"
#include "spark/placement.h"
#include "spark/pods.h"

namespace spark {

struct WorkerCounts {
  std::int32_t initial = 0;
  std::int32_t min = 0;
  std::int32_t max = 0;

  // Whether the operator makes an autoscaler. Without one, only `initial` matters.
  [[nodiscard]] bool Autoscaled() const { return min < max; }
  [[nodiscard]] std::int32_t Most() const { return Autoscaled() ? max : initial; }
};

MasterPolicy ReadMasterPolicy(const Conf& conf);

// What one worker tells the master that it has. Nothing, if that depends on its node. Refuses a
// worker that offers more than its pod requests.
std::optional<Room> ReadWorkerOffer(const Conf& conf, const FuturePod& worker);

Demand ReadDemand(const Conf& conf);

}  // namespace spark
