// Works out an application's executor status from its pods. No I/O and no clock.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/pod.h"
#include "api/settings.h"
#include "status/application.h"

namespace status {

// The most that executorState takes, whatever the cap. etcd stores 1.5 MiB for an object.
inline constexpr std::size_t kMaxStateBytes = std::size_t{512} * 1024;

using Pods = std::vector<std::shared_ptr<const api::Pod>>;

struct Observation {
  api::Meta meta;  // The application's.
  Application application;
  Pods pods;      // All that carry its name, of any attempt.
  Pods departed;  // Deleted since the last tally, as each was last seen.
};

// What the pods that remain cannot tell. Where it is lost, the recorded fields stand in.
struct Memory {
  struct Entry {
    api::Time created;
    std::int64_t number = 0;
    ExecutorState state = ExecutorState::kUnknown;
    bool gone = false;
  };

  std::string application_uid;
  std::int64_t attempt = 0;
  std::string driver_uid;
  std::string previous_driver_uid;  // The last attempt's, whose pods may linger.
  bool had_executor = false;
  std::optional<std::int64_t> max_id;
  std::map<std::string, Entry> entries;
};

// The fields as they should be. `memory` starts empty, and is brought up to date.
Fields Tally(const Observation& seen, const api::Settings& settings, Memory& memory);

}  // namespace status
