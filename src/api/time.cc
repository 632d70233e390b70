#include "api/time.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdint>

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
  std::array<std::uint32_t, 6> fields{};
  constexpr std::string_view kSeparators = "--T::";
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const auto number = TakeNumber(text);
    if (!number || *number > (i == 0 ? 9999 : 60)) return std::nullopt;
    fields[i] = *number;
    if (i == kSeparators.size()) break;
    if (!text.starts_with(kSeparators[i])) return std::nullopt;
    text.remove_prefix(1);
  }
  const auto date = std::chrono::year(static_cast<int>(fields[0])) / std::chrono::month(fields[1]) /
                    std::chrono::day(fields[2]);
  if (!date.ok() || !text.ends_with('Z')) return std::nullopt;
  Time time = std::chrono::sys_days(date) + fields[3] * 1h + fields[4] * 1min + fields[5] * 1s;
  text.remove_suffix(1);
  if (text.empty()) return time;
  if (!text.starts_with('.')) return std::nullopt;
  Duration place = 100ms;
  for (const char digit : text.substr(1)) {
    if (digit < '0' || digit > '9') return std::nullopt;
    time += (digit - '0') * place;
    place /= 10;
  }
  return time;
}

std::string FormatTime(Time time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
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
