#include "spark/properties.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "spark/values.h"

namespace spark {
namespace {

constexpr std::string_view kBlanks = " \t\f";

void SkipBlanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

std::string_view TakeLine(std::string_view& text) {
  SkipBlanks(text);
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  return line;
}

bool Continues(std::string_view line) {
  return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1;
}

// JSON has the same \uXXXX. Half of a surrogate pair gives nothing.
std::string Character(std::string_view digits) {
  const auto text = api::JsonDocument::Parse(fmt::format(R"("\u{}")", digits));
  return text ? text->Root().String() : "";
}

// Takes characters up to the first of `ends` that no backslash precedes.
std::string TakeUnescaped(std::string_view& line, std::string_view ends) {
  constexpr std::string_view kLetters = "tnrf";
  constexpr std::string_view kControls = "\t\n\r\f";
  std::string text;
  while (!line.empty() && !ends.contains(line.front())) {
    std::size_t taken = 1;
    if (line.front() != '\\') {
      text += line.front();
    } else if (line.starts_with("\\u") && line.size() >= 6) {
      text += Character(line.substr(2, 4));
      taken = 6;
    } else if (line.size() > 1) {
      text += kLetters.contains(line[1]) ? kControls[kLetters.find(line[1])] : line[1];
      taken = 2;
    }
    line.remove_prefix(taken);
  }
  return text;
}

}  // namespace

api::StringMap ParseProperties(std::string_view text) {
  api::StringMap properties;
  while (!text.empty()) {
    std::string_view part = TakeLine(text);
    if (part.empty() || part.starts_with('#') || part.starts_with('!')) continue;
    std::string whole;
    for (; Continues(part); part = TakeLine(text)) whole += part.substr(0, part.size() - 1);
    whole += part;

    std::string_view line = whole;
    std::string key = TakeUnescaped(line, "=: \t\f");
    SkipBlanks(line);
    if (line.starts_with('=') || line.starts_with(':')) line.remove_prefix(1);
    properties.insert_or_assign(std::move(key), Trim(TakeUnescaped(line, "")));
  }
  return properties;
}

}  // namespace spark
