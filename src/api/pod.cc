#include "api/pod.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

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

class ShapeTable {
 public:
  SharedShape Share(PodShape shape) {
    const std::size_t hash = Hash(shape);
    const std::scoped_lock lock(mutex_);
    for (auto [entry, end] = shapes_.equal_range(hash); entry != end; ++entry) {
      if (auto known = entry->second.lock(); known && known->shape == shape) return known;
    }
    if (shapes_.size() >= sweep_at_) {
      std::erase_if(shapes_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = (2 * shapes_.size()) + 16;
    }
    Resources requests = Requests(shape);
    auto shared = std::make_shared<const SizedShape>(std::move(shape), std::move(requests));
    shapes_.emplace(hash, shared);
    return shared;
  }

 private:
  std::mutex mutex_;
  std::unordered_multimap<std::size_t, std::weak_ptr<const SizedShape>> shapes_;
  std::size_t sweep_at_ = 16;
};

Phase ParsePhase(std::string_view phase) {
  if (phase == "Pending" || phase.empty()) return Phase::kPending;
  if (phase == "Running") return Phase::kRunning;
  if (phase == "Succeeded") return Phase::kSucceeded;
  return phase == "Failed" ? Phase::kFailed : Phase::kUnknown;
}

std::string OwnerUid(Json object, Role role) {
  if (role == Role::kDriver) return FindJobOwner(object)["uid"].String();
  for (const Json owner : object["metadata"]["ownerReferences"].Items()) {
    if (owner["kind"].Text() == "Pod") return owner["uid"].String();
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
  static ShapeTable table;
  return table.Share(std::move(shape));
}

Pod DecodePod(Json object) {
  const Json labels = object["metadata"]["labels"];
  const std::string_view role = labels[names::kRoleLabel].Text();
  const bool of_cluster = role == "master" || role == "worker";

  Pod pod{.meta = DecodeMeta(object)};
  pod.job_kind = of_cluster ? JobKind::kCluster : JobKind::kApplication;
  pod.job_name = labels[of_cluster ? names::kClusterNameLabel : names::kAppNameLabel].String();
  pod.role = ParseRole(role).value_or(Role::kExecutor);
  pod.app_id = labels[names::kAppIdLabel].String();
  pod.owner_uid = OwnerUid(object, pod.role);
  pod.number = of_cluster ? ParseOrdinal<std::int64_t>(pod.meta.name)
                          : ParseCount<std::int64_t>(labels[names::kExecutorIdLabel].Text());
  pod.phase = ParsePhase(object["status"]["phase"].Text());
  pod.ready = FindCondition(object, "Ready")["status"].Text() == "True";
  pod.queued = static_cast<bool>(labels[names::kQueuedLabel]);
  if (!pod.queued) return pod;

  pod.pool = labels[names::kPoolLabel].String();
  pod.asks_for = ParseCount<std::int32_t>(labels[names::kAsksForLabel].Text());
  pod.sized = Share(DecodePodShape(object));
  pod.gated = DecodeGated(object);
  pod.resizing = DecodeResizing(object, pod.sized->shape);
  return pod;
}

}  // namespace api
