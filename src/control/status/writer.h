// Keeps the executor fields of applications true, with few and well-spaced writes. It has no
// thread or timer of its own.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "kube/client.h"
#include "kube/work_queue.h"
#include "status/tally.h"

namespace control {

class StatusWriter {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  // The operator tries a status write three times, a second apart. This leaves it one.
  static constexpr std::chrono::seconds kSpacing{3};

  struct Sources {
    // Without `departed`. Nothing if there is no such application.
    std::function<std::optional<status::Observation>(const api::JobKey&)> observe;
    std::function<api::Settings()> settings;
    std::function<bool()> crd_keeps_fields;
    std::function<Instant()> now;
  };

  StatusWriter(kube::Client& client, Sources sources);

  // Keeps a deleted pod's last state for the next Reconcile. Any thread may call.
  void NoteDeparted(std::shared_ptr<const api::Pod> pod);

  // Any thread may call, but only one at a time for a key.
  kube::WorkQueue::Outcome Reconcile(const api::JobKey& key);

 private:
  struct Tracked {
    status::Pods departed;  // Guarded by mutex_. The rest belongs to the thread that has the key.
    status::Memory memory;
    Instant next_write;
  };

  Tracked& Track(const api::JobKey& key);  // Requires mutex_.
  kube::WorkQueue::Outcome Write(const api::JobKind& kind, const status::Observation& seen,
                                 const status::Fields& wanted, const std::string& patch,
                                 Tracked& tracked);

  kube::Client& client_;
  const Sources sources_;
  const Instant first_write_;  // The leader before us may have only just written.
  std::mutex mutex_;
  std::map<api::JobKey, Tracked> tracked_;
};

}  // namespace control
