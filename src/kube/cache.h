// A copy of one kind of object, kept current by list and watch.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "api/json.h"
#include "kube/client.h"
#include "kube/paths.h"

namespace kube {

// T is a small value with a member `api::Meta meta`. Any thread may read. The watch runs from
// Start() until destruction. A kind that the server does not serve reads as empty and synced, and
// is tried again.
template <typename T>
class Cache {
 public:
  using Ptr = std::shared_ptr<const T>;

  struct Change {
    Ptr before;  // Null for a new object. A new uid under an old name is a removal, then this.
    Ptr after;   // Never null: for a removal, the last state seen.
    bool removed = false;
  };

  struct Options {
    Resource resource;
    std::string ns;
    std::string label_selector;
    std::string field_selector;
    std::function<T(api::Json)> decode;
    // Optional. The group of an object, or empty for none.
    std::function<std::string(const T&)> group;
    // Optional. Called in order on the watch's thread, once reads show the change, with no lock
    // held. The first list counts as changes too.
    std::function<void(const Change&)> on_change;
  };

  Cache(Client& client, Options options);
  void Start();

  [[nodiscard]] Ptr Get(std::string_view ns, std::string_view name) const;
  [[nodiscard]] std::vector<Ptr> Group(std::string_view group) const;
  [[nodiscard]] std::vector<Ptr> All() const;

  // Whether the first list is in, and all its changes have been reported.
  [[nodiscard]] bool Synced() const;
  // Whether it is synced and its watch is not known to be broken or catching up by relist.
  [[nodiscard]] bool Current() const;
};

}  // namespace kube
