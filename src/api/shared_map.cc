#include "api/shared_map.h"

#include "api/intern_table.h"

namespace api {

SharedMap::SharedMap(StringMap map) {
  static InternTable<StringMap> table;
  if (map.empty()) return;
  std::size_t hash = 0;
  for (const auto& [key, value] : map) MixHash(hash, key, value);
  map_ = table.Share(
      hash, [&map](const StringMap& known) { return known == map; },
      [&map] { return std::move(map); });
}

const StringMap& SharedMap::map() const {
  static const StringMap kEmpty;
  return map_ ? *map_ : kEmpty;
}

StringMap& SharedMap::Edit() {
  const auto own = std::make_shared<StringMap>(map());
  map_ = own;
  return *own;
}

}  // namespace api
