// ScheduledSparkApplication. Each of its runs is an ordinary application, and is queued as one.
#pragma once

#include <string>
#include <string_view>

namespace kubeflow {

inline constexpr std::string_view kScheduledKind = "ScheduledSparkApplication";

// The JSON of a run. It has the schedule's labels, but not its annotations.
std::string RunOf(std::string_view scheduled);

}  // namespace kubeflow
