// The caches that every replica keeps, because the webhooks read them. Pods and Workloads are
// cached by the leader alone.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "control/cached_job.h"
#include "control/catalog_watch.h"
#include "control/settings_watch.h"
#include "kube/cache.h"

namespace control {

class SharedView {
 public:
  using JobCache = kube::Cache<CachedJob>;

  struct Listener {
    std::function<void(const JobCache::Change&)> on_job;
    std::function<void()> on_settings;
    std::function<void()> on_catalog;
  };

  SharedView(kube::Client& client, kube::EventRecorder& events, const std::string& ns);

  [[nodiscard]] bool Synced() const;
  [[nodiscard]] const JobCache& Jobs(api::JobKind kind) const {
    return kind == api::JobKind::kApplication ? applications_ : clusters_;
  }
  [[nodiscard]] JobCache::Ptr Find(const api::JobKey& key) const {
    return Jobs(key.kind).Get(key.ns, key.name);
  }
  [[nodiscard]] std::shared_ptr<const api::Settings> Settings() const { return settings_.Get(); }
  [[nodiscard]] std::shared_ptr<const api::Catalog> Catalog() const { return catalog_.Get(); }

  // Replaces the listener. The one before is not running once this returns.
  void Listen(Listener listener);

 private:
  JobCache::Options JobOptions(api::JobKind kind);

  template <typename Call, typename... Arguments>
  void Tell(Call Listener::* call, const Arguments&... arguments) {
    const std::scoped_lock lock(mutex_);
    if (listener_.*call) (listener_.*call)(arguments...);
  }

  std::mutex mutex_;
  Listener listener_;
  SettingsWatch settings_;
  CatalogWatch catalog_;
  JobCache applications_;
  JobCache clusters_;
};

}  // namespace control
