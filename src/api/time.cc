#include "api/time.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cstdint>
#include <spanstream>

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
  if (text.empty()) return std::nullopt;  // The usual case, and a stream is slow to set up.
  // In two parts, since one type cannot hold both nanoseconds and the year 9999.
  std::chrono::sys_seconds minute;
  std::chrono::nanoseconds seconds{};
  std::ispanstream input(text);
  input >> std::chrono::parse("%FT%R:", minute) >> std::chrono::parse("%SZ", seconds);
  if (!input || input.peek() != EOF) return std::nullopt;
  return minute + std::chrono::floor<Duration>(seconds);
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
