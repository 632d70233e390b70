#include "control/job_events.h"

#include "control/ledger_metrics.h"
#include "telemetry/log.h"

namespace control {

void Record(kube::EventRecorder& recorder, const api::JobKey& key, const api::Job* job,
            const quota::Event& event) {
  CountResize(event);
  (event.warning ? telemetry::Warn : telemetry::Info)(
      "job event",
      {{"job", api::ToString(key)}, {"reason", event.reason}, {"note", event.message}});
  if (job == nullptr) return;
  recorder.Record({.regarding = {.api_version = std::string(key.kind->ApiVersion()),
                                 .kind = std::string(key.kind->name),
                                 .ns = key.ns,
                                 .name = key.name,
                                 .uid = job->meta.uid},
                   .warning = event.warning,
                   .reason = event.reason,
                   .note = event.message});
}

std::string Brief(const kube::Error& error) {
  return error.message.substr(0, std::min<std::size_t>(error.message.find('\n'), 600));
}

}  // namespace control
