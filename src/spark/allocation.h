// Where an application's executors run, and how many it asks for.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "spark/conf.h"

namespace spark {

inline constexpr char kInstancesKey[] = "spark.executor.instances";
inline constexpr char kDynamicKey[] = "spark.dynamicAllocation.enabled";
inline constexpr char kMinExecutorsKey[] = "spark.dynamicAllocation.minExecutors";
inline constexpr char kMaxExecutorsKey[] = "spark.dynamicAllocation.maxExecutors";

struct Master {
  enum class Kind : std::uint8_t {
    kKubernetes,
    kStandalone,    // spark://
    kLocal,         // Tasks are threads of the driver.
    kLocalCluster,  // Executors are processes in the driver's pod.
  };
  Kind kind = Kind::kKubernetes;
  std::string_view key;  // The one that says so.
};

Master MasterOf(const Conf& conf);

struct Allocation {
  bool dynamic = false;
  std::int32_t initial = 0;  // Under static allocation, the only count.
  std::int32_t min = 0;
  std::optional<std::int32_t> max;
  std::chrono::seconds idle_timeout{60};
};

// Refuses what would make the driver fail at start.
Allocation ReadAllocation(const Conf& conf);

}  // namespace spark
