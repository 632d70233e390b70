// Keeps the settings current with their ConfigMap, and reports bad values.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "api/settings.h"
#include "kube/cache.h"
#include "kube/events.h"

namespace control {

class SettingsWatch {
 public:
  SettingsWatch(kube::Client& client, kube::EventRecorder& events, const std::string& ns,
                std::function<void()> on_change);

  void Start() { cache_.Start(); }
  [[nodiscard]] bool Synced() const { return cache_.Synced(); }
  [[nodiscard]] std::shared_ptr<const api::Settings> Get() const;

 private:
  struct ConfigMap {
    api::Meta meta;
    api::StringMap data;
  };
  void Update(const kube::Cache<ConfigMap>::Change& change);

  kube::EventRecorder& events_;
  std::function<void()> on_change_;
  mutable std::mutex mutex_;
  std::shared_ptr<const api::Settings> settings_ = std::make_shared<const api::Settings>();
  kube::Cache<ConfigMap> cache_;
};

}  // namespace control
