// GPUs and Spark's other custom resources, and how many tasks they let an executor run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spark/conf.h"

namespace spark {

inline constexpr std::size_t kMaxDevices = 32;

// The keys spark.<scope>.resource.<name>.*.
struct Device {
  std::string_view name;
  std::string prefix;  // Up to and with the dot after the name.
  double amount = 0;   // Above zero, and whole for every scope but a task.

  [[nodiscard]] std::string Key(std::string_view last) const { return prefix + std::string(last); }
  [[nodiscard]] std::int64_t Count() const { return TruncateToInt(amount); }
};

// `scope` is driver, executor, task or worker.
std::vector<Device> ReadDevices(const Conf& conf, std::string_view scope);

// Warns if the process would have no way to find the addresses of `device`.
void WarnIfUndiscoverable(const Conf& conf, std::string_view scope, const Device& device);

struct TaskSlots {
  std::int64_t tasks = 0;  // At a time, on one executor.
  std::string limited_by;  // "cores", or the name of a device.
};

// Refuses a task that fits no executor, and warns of what would sit idle. Without `cores` the
// executor takes whatever its standalone worker has, and the answer is not known.
std::optional<TaskSlots> FitTasks(const Conf& conf, std::optional<std::int32_t> cores,
                                  const std::vector<Device>& executor_devices);

}  // namespace spark
