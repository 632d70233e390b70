// Records executors in the status of every job whose kind has room for that, and keeps that room in
// its CRD.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "api/pod.h"
#include "api/settings.h"
#include "kube/cache.h"
#include "status/application.h"

namespace control {

// Lives for one term of leadership. Any thread may call. Destruction waits for writes in flight.
class ExecutorStatus {
 public:
  struct Found {
    api::Meta meta;
    status::Application application;
  };

  // Called on this object's threads.
  struct Sources {
    std::function<api::Settings()> settings;
    std::function<std::optional<Found>(const api::JobKey&)> find_application;
    std::function<std::vector<api::JobKey>()> all_applications;
  };

  // `pods` is grouped by api::ToString(pod.Job()).
  ExecutorStatus(kube::Client& guarded, const kube::Cache<api::Pod>& pods, Sources sources);
  ~ExecutorStatus();

  // Requires that the pods, the applications and the settings are synced. Changes may be reported
  // before it.
  void Start();

  // Each ignores what belongs to no such job.
  void OnPod(const kube::Cache<api::Pod>::Change& change);
  void OnApplication(const api::JobKey& key);  // Removals too.
  void OnSettings();

  // Whether all CRDs have been read since Start().
  [[nodiscard]] bool Synced() const;
  // Whether the kind's v1 schema has spec.suspend.
  [[nodiscard]] bool HasSuspend(const api::JobKind& kind) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace control
