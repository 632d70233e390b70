// How Spark's standalone master hands out its workers. Executors there are processes, not pods.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/resources.h"

namespace spark {

// What a worker has free, or what an executor takes.
struct Room {
  std::int64_t cores = 0;
  std::int64_t memory_mib = 0;
  api::Resources devices;  // By Spark's name for them, such as "gpu".

  bool operator==(const Room&) const = default;
};

// "4 cores, 8Gi, 1 gpu". Cores are left out if there are none.
std::string ToString(const Room& room);

enum class WorkerOrder : std::uint8_t {
  kCoresFreeDesc,
  kCoresFreeAsc,
  kMemoryFreeDesc,
  kMemoryFreeAsc,
  kWorkerId,
};

struct MasterPolicy {
  bool spread = true;
  WorkerOrder order = WorkerOrder::kCoresFreeDesc;
  std::optional<std::int32_t> default_cores;
};

struct Demand {
  // With no cores, each worker gets at most one executor, which grows a core at a time.
  Room executor;
  std::optional<std::int32_t> max_cores;
  std::optional<std::int32_t> max_executors;
};

// How many executors `worker` has room for, and which of "cores", "memory" or a device runs out.
struct Capacity {
  std::int64_t executors = 0;
  std::string_view limited_by;
};
Capacity CapacityOf(const Room& worker, const Room& executor);

struct Placement {
  std::int64_t executors = 0;
  std::int64_t cores = 0;
  std::vector<std::int64_t> executors_per_worker;
  std::vector<std::int64_t> cores_per_worker;
};

// Places one application, and takes what it gets out of `workers`. Of two equal workers the first
// is preferred; in Spark that depends on their ids.
Placement Place(const Demand& demand, const MasterPolicy& policy, std::vector<Room>& workers);

}  // namespace spark
