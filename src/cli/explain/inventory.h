// The objects in the input. All are read before any is explained, because an application's cluster
// or queue may come after it. Spark objects are kept as compact text, which is small.
#pragma once

#include <map>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "api/queue_config.h"
#include "jobs/apache_application/standalone_check.h"

namespace explain {

// What one request to the API server may hold.
inline constexpr std::size_t kMaxObjectBytes = std::size_t{3} << 20;

struct SparkObject {
  const api::JobKind* kind = nullptr;
  std::string source;  // "etl.yaml:12".
  std::string json;
  // From CheckSchema.
  std::vector<std::string> warnings;
  std::vector<quota::Problem> errors;
  bool scheduled = false;  // `json` is one run of a schedule.
};

struct ClusterInUse {
  apache_application::Standalone cluster;
  // What the applications so far have left of its first workers. Filled when one is placed.
  std::vector<spark::Room> free;
};

// Objects by namespace and name. A manifest often leaves the namespace to kubectl, so an empty one
// matches any.
template <typename Value>
class ByName {
 public:
  void Add(const std::string& ns, const std::string& name, Value value) {
    values_[name].insert_or_assign(ns, std::move(value));
  }

  Value* Find(const std::string& ns, const std::string& name) {
    const auto named = values_.find(name);
    if (named == values_.end()) return nullptr;
    auto found = named->second.find(ns);
    if (found == named->second.end()) found = named->second.find("");
    if (found == named->second.end() && ns.empty()) found = named->second.begin();
    return found == named->second.end() ? nullptr : &found->second;
  }

  // The names that Find would find.
  std::vector<std::string_view> Names(const std::string& ns) {
    std::vector<std::string_view> names;
    for (const auto& [name, unused] : values_) {
      if (Find(ns, name) != nullptr) names.push_back(name);
    }
    return names;
  }

 private:
  std::map<std::string, std::map<std::string, Value>> values_;
};

struct Inventory {
  std::vector<SparkObject> objects;
  ByName<ClusterInUse> clusters;
  ByName<std::string> local_queues;  // The name of each one's ClusterQueue.
  api::QueueConfig queue_config;     // ClusterQueues, Cohorts and WorkloadPriorityClasses.
  std::size_t workers_tracked = 0;   // The sizes of all `free`.
  bool blank = true;                 // No object of any kind, not even an empty List.
  bool unreadable = false;
};

// Writes to `notes` what it skips and what it cannot read.
void AddFile(std::string_view name, std::string_view bytes, Inventory& inventory,
             std::ostream& notes);

}  // namespace explain
