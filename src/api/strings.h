// Small helpers for text from outside.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "api/json.h"

namespace api {

// Digits only, with no sign or spaces.
template <typename Number>
std::optional<Number> ParseCount(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < 0) return std::nullopt;
  return number;
}

// The number after the last dash of a name.
template <typename Number>
std::optional<Number> ParseOrdinal(std::string_view name) {
  return ParseCount<Number>(name.substr(name.rfind('-') + 1));
}

// Empty when absent.
inline std::string_view Lookup(const StringMap& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? std::string_view() : found->second;
}

inline std::vector<std::string> DumpEach(Json list) {
  std::vector<std::string> items;
  for (const Json item : list.Items()) items.push_back(item.Dump());
  return items;
}

}  // namespace api
