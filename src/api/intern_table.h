// Lets equal values share one copy, for as long as any of them lives.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace api {

// Adds values to a hash for the table.
template <typename... Values>
void MixHash(std::size_t& hash, const Values&... values) {
  ((hash = (hash * 1'000'003) ^ std::hash<Values>()(values)), ...);
}

// Any thread may call.
template <typename T>
class InternTable {
 public:
  // A living value that `matches`, or else the one that `make` returns.
  template <typename Matches, typename Make>
  std::shared_ptr<const T> Share(std::size_t hash, Matches matches, Make make) {
    const std::scoped_lock lock(mutex_);
    for (auto [entry, end] = values_.equal_range(hash); entry != end;) {
      auto known = entry->second.lock();
      if (known && matches(*known)) return known;
      // Or a value that often comes and goes would make its own search long.
      entry = known ? std::next(entry) : values_.erase(entry);
    }
    if (values_.size() >= sweep_at_) {
      std::erase_if(values_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = (2 * values_.size()) + 16;
    }
    auto shared = std::make_shared<const T>(make());
    values_.emplace(hash, shared);
    return shared;
  }

 private:
  std::mutex mutex_;
  std::unordered_multimap<std::size_t, std::weak_ptr<const T>> values_;
  std::size_t sweep_at_ = 16;
};

}  // namespace api
