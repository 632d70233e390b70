#include "control/settings_watch.h"

#include "telemetry/log.h"
#include "telemetry/metrics.h"

namespace control {
namespace {

const telemetry::Gauge kInvalid("settings_invalid",
                                "Keys of the settings ConfigMap whose value is not in use.");

}  // namespace

SettingsWatch::SettingsWatch(kube::Client& client, kube::EventRecorder& events,
                             const std::string& ns, std::function<void()> on_change)
    : events_(events),
      on_change_(std::move(on_change)),
      cache_(client, {.resource = kube::kConfigMaps,
                      .ns = ns,
                      .field_selector = "metadata.name=spark-kueue-settings",
                      .decode =
                          [](api::Json object) {
                            return ConfigMap{.meta = api::DecodeMeta(object),
                                             .data = object["data"].Strings()};
                          },
                      .on_change = [this](const auto& change) { Update(change); }}) {
  kInvalid.Set({}, 0);
}

std::shared_ptr<const api::Settings> SettingsWatch::Get() const {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

void SettingsWatch::Update(const kube::Cache<ConfigMap>::Change& change) {
  const api::Meta& meta = change.after->meta;
  api::ParsedSettings parsed =
      api::ParseSettings(change.removed ? api::StringMap() : change.after->data, *Get());
  {
    const std::scoped_lock lock(mutex_);
    settings_ = std::make_shared<const api::Settings>(std::move(parsed.settings));
  }
  kInvalid.Set({}, static_cast<double>(parsed.problems.size()));
  telemetry::Info("read the settings", {{"resourceVersion", meta.version}});
  for (const api::SettingProblem& problem : parsed.problems) {
    telemetry::Warn("ignored a bad setting", {{"key", problem.key}, {"problem", problem.message}});
    events_.Record({.regarding = {.api_version = "v1",
                                  .kind = "ConfigMap",
                                  .ns = meta.ns,
                                  .name = meta.name,
                                  .uid = meta.uid},
                    .warning = true,
                    .reason = "InvalidSetting",
                    .note = problem.message});
  }
  on_change_();
}

}  // namespace control
