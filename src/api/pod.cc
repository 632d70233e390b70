#include "api/pod.h"

#include <algorithm>

#include "api/intern_table.h"
#include "api/names.h"
#include "api/resize.h"
#include "api/strings.h"

namespace api {
namespace {

std::size_t Hash(const PodShape& shape) {
  std::size_t hash = 0;
  const auto mix = [&hash](std::size_t more) { hash = (hash * 1'000'003) ^ more; };
  const std::hash<std::string> text;
  for (const Container& container : shape.containers) {
    mix(text(container.image));
    for (const auto& [name, amount] : container.requests) mix(static_cast<std::size_t>(amount));
  }
  for (const auto& [key, value] : shape.node_selector) mix(text(value));
  for (const auto& [field, json] : shape.placement) mix(text(json));
  for (const std::string& toleration : shape.tolerations) mix(text(toleration));
  return hash;
}

Phase ParsePhase(std::string_view phase) {
  if (phase == "Pending" || phase.empty()) return Phase::kPending;
  if (phase == "Running") return Phase::kRunning;
  if (phase == "Succeeded") return Phase::kSucceeded;
  return phase == "Failed" ? Phase::kFailed : Phase::kUnknown;
}

std::string_view OwnerUid(Json object, Role role) {
  if (role == Role::kDriver) return FindJobOwner(object)["uid"].Text();
  for (const Json owner : object["metadata"]["ownerReferences"].Items()) {
    if (owner["kind"].Text() == "Pod") return owner["uid"].Text();
  }
  return {};
}

std::shared_ptr<const GatedPod> DecodeGated(Json object) {
  GatedPod gated;
  for (const Json gate : object["spec"]["schedulingGates"].Items()) {
    gated.gates.push_back(gate["name"].String());
  }
  if (!std::ranges::contains(gated.gates, names::kGate)) return nullptr;
  gated.labels = object["metadata"]["labels"].Strings();
  gated.annotations = object["metadata"]["annotations"].Strings();
  return std::make_shared<const GatedPod>(std::move(gated));
}

}  // namespace

SharedShape Share(PodShape shape) {
  static InternTable<SizedShape> table;
  return table.Share(
      Hash(shape), [&shape](const SizedShape& known) { return known.shape == shape; },
      [&shape] {
        Resources requests = Requests(shape);
        return SizedShape{.shape = std::move(shape), .requests = std::move(requests)};
      });
}

Pod DecodePod(Json object) {
  const Json labels = object["metadata"]["labels"];
  const std::string_view role = labels[names::kRoleLabel].Text();
  const bool of_cluster = role == "master" || role == "worker";

  Pod pod{.meta = DecodeMeta(object)};
  pod.job_kind = of_cluster ? JobKind::kCluster : JobKind::kApplication;
  pod.job_name = labels[of_cluster ? names::kClusterNameLabel : names::kAppNameLabel].Text();
  pod.role = ParseRole(role).value_or(Role::kExecutor);
  pod.app_id = labels[names::kAppIdLabel].Text();
  pod.owner_uid = OwnerUid(object, pod.role);
  pod.number = of_cluster ? ParseOrdinal<std::int64_t>(pod.meta.name)
                          : ParseCount<std::int64_t>(labels[names::kExecutorIdLabel].Text());
  pod.phase = ParsePhase(object["status"]["phase"].Text());
  pod.ready = FindCondition(object, "Ready")["status"].Text() == "True";
  pod.queued = static_cast<bool>(labels[names::kQueuedLabel]);
  if (!pod.queued) return pod;

  pod.pool = labels[names::kPoolLabel].Text();
  pod.asks_for = ParseCount<std::int32_t>(labels[names::kAsksForLabel].Text());
  pod.sized = Share(DecodePodShape(object));
  pod.gated = DecodeGated(object);
  pod.resizing = DecodeResizing(object, pod.sized->shape);
  return pod;
}

}  // namespace api
