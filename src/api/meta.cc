#include "api/meta.h"

#include <fmt/format.h>

namespace api {

Meta DecodeMeta(Json object) {
  const Json metadata = object["metadata"];
  return {.ns = metadata["namespace"].String(),
          .name = metadata["name"].String(),
          .uid = metadata["uid"].String(),
          .version = metadata["resourceVersion"].String(),
          .created = ParseTime(metadata["creationTimestamp"].Text()).value_or(Time()),
          .terminating = static_cast<bool>(metadata["deletionTimestamp"])};
}

std::string_view KindName(JobKind kind) {
  return kind == JobKind::kApplication ? "SparkApplication" : "SparkCluster";
}

std::string_view LowerKindName(JobKind kind) {
  return kind == JobKind::kApplication ? "sparkapplication" : "sparkcluster";
}

std::optional<JobKind> ParseKind(std::string_view name) {
  for (const JobKind kind : {JobKind::kApplication, JobKind::kCluster}) {
    if (name == KindName(kind)) return kind;
  }
  return std::nullopt;
}

std::string_view RoleName(JobKind kind, Role role) {
  if (kind == JobKind::kApplication) return role == Role::kDriver ? "driver" : "executor";
  return role == Role::kDriver ? "master" : "worker";
}

std::optional<Role> ParseRole(std::string_view name) {
  if (name == "driver" || name == "master") return Role::kDriver;
  if (name == "executor" || name == "worker") return Role::kExecutor;
  return std::nullopt;
}

std::string ToString(const JobKey& key) {
  return fmt::format("{}/{}/{}", KindName(key.kind), key.ns, key.name);
}

std::optional<JobKey> ParseJobKey(std::string_view text) {
  const std::size_t first = text.find('/');
  const std::size_t last = text.rfind('/');
  const auto kind = ParseKind(text.substr(0, first));
  if (!kind || first == last) return std::nullopt;
  return JobKey{.kind = *kind,
                .ns = std::string(text.substr(first + 1, last - first - 1)),
                .name = std::string(text.substr(last + 1))};
}

Json FindJobOwner(Json object) {
  for (const Json owner : object["metadata"]["ownerReferences"].Items()) {
    // Kubeflow's operator has a SparkApplication too, in another group.
    if (owner["apiVersion"].Text().starts_with("spark.apache.org/") &&
        ParseKind(owner["kind"].Text())) {
      return owner;
    }
  }
  return {};
}

Json FindPodOwner(Json object) {
  for (const Json owner : object["metadata"]["ownerReferences"].Items()) {
    if (owner["kind"].Text() == "Pod") return owner;
  }
  return {};
}

Json FindCondition(Json object, std::string_view type) {
  for (const Json condition : object["status"]["conditions"].Items()) {
    if (condition["type"].Text() == type) return condition;
  }
  return {};
}

StringMap KueueAnnotations(Json object) {
  StringMap annotations;
  for (const auto& [key, value] : object["metadata"]["annotations"].Members()) {
    if (key.contains("kueue")) annotations.emplace(key, value.Text());
  }
  return annotations;
}

}  // namespace api
