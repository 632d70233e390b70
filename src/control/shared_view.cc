#include "control/shared_view.h"

namespace control {

SharedView::SharedView(kube::Client& client, kube::EventRecorder& events, const std::string& ns)
    : settings_(client, events, ns, [this] { Tell(&Listener::on_settings); }),
      catalog_(client, [this] { Tell(&Listener::on_catalog); }),
      applications_(client, JobOptions(api::JobKind::kApplication)),
      clusters_(client, JobOptions(api::JobKind::kCluster)) {
  settings_.Start();
  catalog_.Start();
  applications_.Start();
  clusters_.Start();
}

bool SharedView::Synced() const {
  return settings_.Synced() && catalog_.Synced() && applications_.Synced() && clusters_.Synced();
}

void SharedView::Listen(Listener listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
}

SharedView::JobCache::Options SharedView::JobOptions(api::JobKind kind) {
  return {.resource = kube::JobResource(kind),
          .decode = [kind](api::Json object) { return DecodeCachedJob(object, kind); },
          .on_change = [this](const JobCache::Change& change) { Tell(&Listener::on_job, change); }};
}

}  // namespace control
