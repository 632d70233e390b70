// The four fields that we add to a SparkApplication's status.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "api/json.h"

namespace status {

inline constexpr char kActiveField[] = "activeExecutors";
inline constexpr char kReadyField[] = "readyExecutors";
inline constexpr char kMaxIdField[] = "maxExecutorId";
inline constexpr char kStateField[] = "executorState";

// The name under which our writes show in managedFields.
inline constexpr char kFieldManager[] = "spark-kueue";

enum class ExecutorState : std::uint8_t { kPending, kRunning, kCompleted, kFailed, kUnknown };
using ExecutorStates = std::map<std::string, ExecutorState>;  // By pod name.

struct Fields {
  std::optional<std::int32_t> active;
  std::optional<std::int32_t> ready;
  std::optional<std::int64_t> max_id;
  std::shared_ptr<const ExecutorStates> states;  // Null when unset.

  [[nodiscard]] bool Any() const { return active || ready || max_id || states; }
};

Fields DecodeFields(api::Json status);

// The merge patch of `status` that turns `from` into `to`, or nothing if they agree.
std::optional<std::string> MergePatch(const Fields& from, const Fields& to);

}  // namespace status
