#include "spark/findings.h"

#include <algorithm>
#include <utility>

#include "api/json.h"

namespace spark {
namespace {

std::string Shortened(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string(text);
  const auto inside_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  while (limit > 0 && inside_character(text[limit])) --limit;
  return std::string(text.substr(0, limit)) + "...";
}

}  // namespace

std::string OneLine(std::string_view text, std::size_t limit) {
  std::string line = Shortened(text, limit);
  for (std::size_t index = 0; index < line.size(); ++index) {
    const auto byte = static_cast<unsigned char>(line[index]);
    if (byte < 0x20 || byte == 0x7f) line[index] = '?';
    // U+0080 to U+009F are control characters too, and a Warning header may hold none.
    if (byte == 0xc2 && static_cast<unsigned char>(line[index + 1]) < 0xa0) {
      line.replace(index, 2, "??");
    }
  }
  return line;
}

std::string Shown(std::string_view value) {
  std::string shown = api::Quote(Shortened(value, 70));
  // Pasted from a web page, these make a value wrong without showing.
  for (const auto& [unseen, escape] :
       {std::pair<std::string_view, const char*>{"\u00a0", "\\u00a0"}, {"\u200b", "\\u200b"}}) {
    for (auto at = shown.find(unseen); at != std::string::npos; at = shown.find(unseen, at)) {
      shown.replace(at, unseen.size(), escape);
    }
  }
  return shown;
}

Findings::Findings(std::string_view object) : object_(OneLine(object)) {}

void Findings::Refuse(std::string_view field, std::string_view text) {
  ++refusals_;
  if (more_errors_) return;
  Problem problem{.field = OneLine(field, kMaxLength / 2),
                  .message = object_ + ": " + OneLine(text, kMaxLength)};
  if (std::ranges::contains(errors_, problem)) return;
  more_errors_ = errors_.size() == kMaxErrors;
  if (!more_errors_) errors_.push_back(std::move(problem));
}

void Findings::Warn(std::string_view text) {
  if (more_warnings_) return;
  std::string warning = OneLine(text, kMaxLength);
  if (std::ranges::contains(warnings_, warning)) return;
  more_warnings_ = warnings_.size() == kMaxWarnings;
  if (!more_warnings_) warnings_.push_back(std::move(warning));
}

std::vector<Problem> Findings::TakeErrors() {
  if (std::exchange(more_errors_, false)) errors_.back().message += " (more errors are not shown)";
  return std::exchange(errors_, {});
}

std::vector<std::string> Findings::TakeWarnings() {
  if (std::exchange(more_warnings_, false)) warnings_.back() += " (more warnings are not shown)";
  return std::exchange(warnings_, {});
}

}  // namespace spark
