// The lines of a watch. No I/O.
#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <functional>
#include <string>
#include <string_view>

#include "api/json.h"
#include "kube/client.h"

namespace kube {

// Makes lines of chunks that may split anywhere.
class LineSplitter {
 public:
  static constexpr std::size_t kLongestLine = std::size_t{16} << 20U;

  // False once `on_line` has returned false, or a line is too long. Empty lines are skipped.
  bool Feed(std::string_view chunk, const std::function<bool(std::string)>& on_line);
  [[nodiscard]] bool Unfinished() const { return !line_.empty(); }

 private:
  std::string line_;
};

struct WatchEvent {
  enum class Type : std::uint8_t { kPut, kRemove, kBookmark };

  Type type = Type::kBookmark;
  api::JsonDocument document;

  // It has a resourceVersion and, but for a bookmark, a name.
  [[nodiscard]] api::Json Object() const { return document.Root()["object"]; }
};

// An ERROR event gives the error that it carries. A line that makes no sense gives status 0.
std::expected<WatchEvent, Error> ParseWatchLine(std::string line);

// Of a Status object. A long message is cut.
Error DecodeStatus(api::Json status);

}  // namespace kube
