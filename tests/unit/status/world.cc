#include "world.h"

#include <nlohmann/json.hpp>

#include "jobs/apache_application/integration.h"

namespace status_test {

using nlohmann::json;
using namespace std::chrono_literals;

api::JsonDocument Parse(std::string text) {
  return api::JsonDocument::Parse(std::move(text)).value();
}

std::string ApplyJsonPatch(const std::string& text, const std::string& patch) {
  return json::parse(text).patch(json::parse(patch)).dump();
}

std::string ApplyMergePatch(const std::string& text, const std::string& patch) {
  auto value = json::parse(text);
  value.merge_patch(json::parse(patch));
  return value.dump();
}

std::string Sorted(const std::string& text) { return json::parse(text).dump(); }

api::Pod Executor(std::int64_t id, api::Phase phase) {
  const std::string name = "etl-exec-" + std::to_string(id);
  return {.meta = {.ns = "team-a", .name = name, .uid = name, .created = api::Time(id * 1s)},
          .job_name = "etl",
          .app_id = "etl-0",
          .owner_uid = "driver",
          .number = id,
          .job_kind = &apache_application::kKind,
          .phase = phase,
          .ready = phase == api::Phase::kRunning};
}

World::World()
    : object_(R"({"metadata":{"namespace":"team-a","name":"etl","uid":"app"},
                  "spec":{"sparkConf":{"spark.dynamicAllocation.enabled":"true"}},
                  "status":{"currentState":{"currentStateSummary":"RunningHealthy"}}})"),
      writer_(*this, {.observe =
                          [this](const api::JobKey&) {
                            status::Observation seen{.meta = meta_, .application = application_};
                            for (const auto& [name, pod] : pods_) seen.pods.push_back(pod);
                            return seen;
                          },
                      .settings = [this] { return settings; },
                      .crd_keeps_fields = [this] { return crd_keeps_fields; },
                      .now = [this] { return now; }}) {
  Edit("{}");
}

void World::Put(const api::Pod& pod) { pods_[pod.meta.name] = std::make_shared<api::Pod>(pod); }

void World::Remove(const api::Pod& last_seen) {
  pods_.erase(last_seen.meta.name);
  writer_.NoteDeparted(std::make_shared<api::Pod>(last_seen));
}

void World::Edit(const std::string& patch) {
  auto object = json::parse(object_);
  object.merge_patch(json::parse(patch));
  object["metadata"]["resourceVersion"] = std::to_string(++version_);
  object_ = object.dump();
  const auto document = Parse(object_);
  meta_ = api::DecodeMeta(document.Root());
  application_ = status::DecodeApplication(document.Root());
}

void World::Run(std::chrono::milliseconds time) {
  const Instant end = now + time;
  while (true) {
    const auto outcome =
        writer_.Reconcile({.kind = &apache_application::kKind, .ns = "team-a", .name = "etl"});
    const auto wait = outcome.failed ? 10ms : outcome.again_after;
    if (!wait || now + *wait > end) break;
    now += *wait;
  }
  now = end;
}

kube::Reply World::Patch(const std::string& /*path*/, kube::PatchType /*type*/,
                         const std::string& body) {
  if (before_write) std::exchange(before_write, nullptr)();
  if (!failures.empty()) {
    const kube::Error error = failures.back();
    failures.pop_back();
    if (error.Uncertain()) writes.push_back(now);
    return std::unexpected(error);
  }
  const std::string version = Parse(body).Root()["metadata"]["resourceVersion"].String();
  if (!version.empty() && version != meta_.version) {
    return std::unexpected(kube::Error{.status = 409});
  }
  writes.push_back(now);
  if (writes_to_prune > 0) {
    --writes_to_prune;
  } else {
    Edit(body);
  }
  return Parse(object_);
}

}  // namespace status_test
