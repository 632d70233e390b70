#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/admin/common.h"
#include "control/snapshot.h"
#include "kube/cache.h"

namespace admin {

// The objects of one kind: listed, and from Watch() on kept current.
template <typename T>
class Feed {
 public:
  using Ptr = std::shared_ptr<const T>;

  Feed(kube::Client& client, typename kube::Cache<T>::Options options)
      : client_(client), options_(std::move(options)) {}

  Result List() {
    return ForEach(
        client_,
        kube::WithSelectors(options_.resource.Collection(options_.ns), options_.label_selector,
                            options_.field_selector),
        [this](api::Json json) { listed_.push_back(std::make_shared<T>(options_.decode(json))); });
  }

  void Watch(std::atomic<bool>& changed) {
    options_.on_change = [&changed](const auto&) {
      changed = true;
      changed.notify_one();
    };
    cache_.emplace(client_, options_).Start();
  }

  [[nodiscard]] bool Synced() const { return cache_->Synced(); }
  [[nodiscard]] std::vector<Ptr> All() const { return cache_ ? cache_->All() : listed_; }

  [[nodiscard]] control::FindGroup<T> Groups() const {
    std::map<std::string, std::vector<Ptr>> groups;
    for (const Ptr& object : All()) groups[options_.group(*object)].push_back(object);
    return [groups = std::move(groups)](const std::string& group) {
      const auto found = groups.find(group);
      return found == groups.end() ? std::vector<Ptr>() : found->second;
    };
  }

 private:
  kube::Client& client_;
  typename kube::Cache<T>::Options options_;
  std::vector<Ptr> listed_;
  std::optional<kube::Cache<T>> cache_;
};

}  // namespace admin
