// Keeps an api::Catalog current.
#pragma once

#include <functional>
#include <memory>

#include "api/catalog.h"
#include "kube/client.h"

namespace control {

class CatalogWatch {
 public:
  // `on_change` is not called for changes of status alone, which Kueue makes at every admission.
  CatalogWatch(kube::Client& client, std::function<void()> on_change);
  ~CatalogWatch();

  void Start();
  [[nodiscard]] bool Synced() const;
  [[nodiscard]] std::shared_ptr<const api::Catalog> Get() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace control
