// Times and durations as Kubernetes writes them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace api {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::time_point<std::chrono::system_clock, Duration>;

// RFC 3339 in UTC, with or without a fraction.
std::optional<Time> ParseTime(std::string_view text);
// In whole seconds: "2026-01-31T09:30:00Z".
std::string FormatTime(Time time);

// One or more whole numbers with the units ms, s, m or h: "500ms", "1m30s".
std::optional<Duration> ParseDuration(std::string_view text);
std::string FormatDuration(Duration duration);

}  // namespace api
