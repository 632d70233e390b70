// Builds an RFC 6902 patch that is sure to apply: the API server fails a request whose patch does
// not, even for a hook that fails open.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "api/json.h"

namespace api {

class JsonPatch {
 public:
  // Member names, unescaped. In an array, an index that exists.
  using Path = std::vector<std::string_view>;

  JsonPatch() = default;
  explicit JsonPatch(api::Json object) : object_(object) {}

  // Each call creates missing parents, and does nothing if the object already agrees. `json` is
  // compact JSON text.
  void Set(const Path& path, std::string_view json);
  void SetText(const Path& path, std::string_view text) { Set(path, api::Quote(text)); }
  void Append(const Path& array, std::string_view json);
  void Remove(const Path& path);

  [[nodiscard]] bool empty() const { return operations_.empty(); }
  [[nodiscard]] std::string ToJson() const { return '[' + operations_ + ']'; }

 private:
  struct Place {
    std::string pointer;
    api::Json value;
  };
  // Walks to `path`, adding an empty object for each parent that is missing.
  Place Reach(const Path& path);
  // `json` is empty for a removal.
  void Emit(std::string_view op, std::string_view pointer, std::string_view json);

  api::Json object_;
  std::set<std::string> created_;
  std::string operations_;  // As JSON, with commas between.
};

}  // namespace api
