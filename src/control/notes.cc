#include "control/notes.h"

#include "control/ledger_metrics.h"
#include "telemetry/log.h"

namespace control {

void Tell(kube::EventRecorder& events, const api::JobKey& key, const api::Job* job,
          const quota::Note& note) {
  CountWish(note);
  (note.warning ? telemetry::Warn : telemetry::Info)(
      "job event", {{"job", api::ToString(key)}, {"reason", note.reason}, {"note", note.message}});
  if (job == nullptr) return;
  events.Record({.regarding = {.api_version = "spark.apache.org/v1",
                               .kind = std::string(api::KindName(key.kind)),
                               .ns = key.ns,
                               .name = key.name,
                               .uid = job->meta.uid},
                 .warning = note.warning,
                 .reason = note.reason,
                 .note = note.message});
}

std::string Brief(const kube::Error& error) {
  return error.message.substr(0, std::min<std::size_t>(error.message.find('\n'), 600));
}

}  // namespace control
