#include "control/status/writer.h"

#include <utility>

#include "api/json_writer.h"
#include "kube/paths.h"
#include "telemetry/log.h"

namespace control {

StatusWriter::StatusWriter(kube::Client& client, Sources sources)
    : client_(client), sources_(std::move(sources)), first_write_(sources_.now() + kSpacing) {}

StatusWriter::Tracked& StatusWriter::Track(const api::JobKey& key) {
  const auto [entry, is_new] = tracked_.try_emplace(key);
  if (is_new) entry->second.next_write = first_write_;
  return entry->second;
}

void StatusWriter::NoteDeparted(std::shared_ptr<const api::Pod> pod) {
  const api::JobKey key = pod->Job();
  const std::scoped_lock lock(mutex_);
  Track(key).departed.push_back(std::move(pod));
}

kube::WorkQueue::Outcome StatusWriter::Reconcile(const api::JobKey& key) {
  // Departures are taken first, so that none of them can still be among the pods.
  std::unique_lock lock(mutex_);
  Tracked& tracked = Track(key);
  status::Pods departed = std::exchange(tracked.departed, {});
  lock.unlock();

  std::optional<status::Observation> seen = sources_.observe(key);
  if (!seen) {
    lock.lock();
    tracked_.erase(key);
    return {};
  }
  seen->departed = std::move(departed);
  const status::Application& application = seen->application;
  const status::Fields wanted = status::Tally(*seen, sources_.settings(), tracked.memory);

  // The operator throws on a status that has no currentState.
  if (application.stage == status::Stage::kNoStatus || application.operator_writes_fields ||
      !sources_.crd_keeps_fields()) {
    return {};
  }
  const auto patch = status::MergePatch(application.recorded, wanted);
  if (!patch) return {};
  if (const auto wait = tracked.next_write - sources_.now(); wait.count() > 0) {
    return {.again_after = std::chrono::ceil<std::chrono::milliseconds>(wait)};
  }
  return Write(*key.kind, *seen, wanted, *patch, tracked);
}

kube::WorkQueue::Outcome StatusWriter::Write(const api::JobKind& kind,
                                             const status::Observation& seen,
                                             const status::Fields& wanted, const std::string& patch,
                                             Tracked& tracked) {
  // The version keeps these values from landing on a later attempt.
  const std::string body =
      api::Dump(nlohmann::json{{"metadata", {{"resourceVersion", seen.meta.version}}},
                               {"status", nlohmann::json::parse(patch)}});
  const std::string path = kube::JobResource(kind).Object(seen.meta.ns, seen.meta.name);
  const kube::Reply reply =
      client_.Patch(kube::WithQuery(path + "/status", "fieldManager", status::kFieldManager),
                    kube::PatchType::kMerge, body);
  if (reply || reply.error().Uncertain()) tracked.next_write = sources_.now() + kSpacing;

  if (reply) {
    // For a moment after the CRD is repaired, the API server still prunes the fields.
    const bool pruned =
        status::MergePatch(status::DecodeFields(reply->Root()["status"]), wanted).has_value();
    return pruned ? kube::WorkQueue::Outcome{.again_after = kSpacing} : kube::WorkQueue::Outcome{};
  }
  if (reply.error().NotFound()) return {};
  if (!reply.error().Conflict()) {
    telemetry::Warn("could not write the executor status", {{"namespace", seen.meta.ns},
                                                            {"application", seen.meta.name},
                                                            {"error", reply.error().message}});
  }
  return {.failed = true};
}

}  // namespace control
