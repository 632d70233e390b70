// A map that many cached objects repeat, stored once.
#pragma once

#include <memory>
#include <string_view>

#include "api/json.h"

namespace api {

// Stands in for a constant StringMap.
class SharedMap {
 public:
  SharedMap() = default;
  SharedMap(StringMap map);

  [[nodiscard]] const StringMap& map() const;
  operator const StringMap&() const { return map(); }
  // Of a copy of its own. The reference must not be kept.
  StringMap& Edit();

  [[nodiscard]] auto begin() const { return map().begin(); }
  [[nodiscard]] auto end() const { return map().end(); }
  [[nodiscard]] auto find(std::string_view key) const { return map().find(key); }
  [[nodiscard]] bool contains(std::string_view key) const { return map().contains(key); }
  [[nodiscard]] bool empty() const { return map().empty(); }

  bool operator==(const SharedMap& other) const {
    return map_ == other.map_ || map() == other.map();
  }

 private:
  std::shared_ptr<const StringMap> map_;  // Null if empty.
};

}  // namespace api
