#include "api/time.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <ctime>
#include <memory>

namespace api {
namespace {

using namespace std::chrono_literals;

struct Unit {
  std::string_view suffix;
  Duration length;
};
// "ms" must be tried before "m".
constexpr std::array<Unit, 4> kUnits{{{"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}}};

// Takes the digits at the front of `text`.
std::optional<std::uint32_t> TakeNumber(std::string_view& text) {
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc()) return std::nullopt;
  text = {end, text.end()};
  return number;
}

}  // namespace

std::optional<Time> ParseTime(std::string_view text) {
  using namespace std::chrono;
  if (!text.ends_with('Z')) return std::nullopt;
  // std::chrono::parse needs a stream and a locale, which took a tenth of a pod event.
  const std::string local(text.substr(0, text.size() - 1));
  std::tm parts{};
  const char* rest = strptime(local.c_str(), "%Y-%m-%dT%H:%M:", &parts);
  if (rest == nullptr) return std::nullopt;
  const year_month_day date = year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
  double second = -1;
  const char* end = std::to_address(local.end());
  const bool whole = std::from_chars(rest, end, second, std::chars_format::fixed).ptr == end;
  const bool valid = whole && date.ok() && second >= 0 && second < 60;
  if (!valid) return std::nullopt;
  return sys_days(date) + hours(parts.tm_hour) + minutes(parts.tm_min) +
         floor<Duration>(round<nanoseconds>(duration<double>(second)));
}

std::string FormatTime(Time time) {
  return fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(time));
}

std::optional<Duration> ParseDuration(std::string_view text) {
  constexpr Duration kLongest = std::chrono::years(100);
  if (text == "0") return Duration::zero();
  Duration total{};
  do {
    const auto number = TakeNumber(text);
    const auto* unit = kUnits.begin();
    while (unit != kUnits.end() && !text.starts_with(unit->suffix)) ++unit;
    if (!number || unit == kUnits.end()) return std::nullopt;
    text.remove_prefix(unit->suffix.size());
    total += *number * unit->length;
    if (total > kLongest) return std::nullopt;
  } while (!text.empty());
  return total;
}

std::string FormatDuration(Duration duration) {
  std::string text;
  for (auto unit = kUnits.rbegin(); unit != kUnits.rend(); ++unit) {
    if (duration < unit->length) continue;
    text += fmt::format("{}{}", duration / unit->length, unit->suffix);
    duration %= unit->length;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace api
