// What every Kubernetes object has, and how a Spark object is identified.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "api/json.h"
#include "api/time.h"

namespace api {

struct Meta {
  std::string ns;
  std::string name;
  std::string uid;
  std::string version;  // resourceVersion: opaque, only ever compared for equality.
  Time created;
  bool terminating = false;

  bool operator==(const Meta&) const = default;
};

Meta DecodeMeta(Json object);

// A job is a SparkApplication or a SparkCluster.
enum class JobKind : std::uint8_t { kApplication, kCluster };

// A cluster's master counts as its driver, and its workers as its executors.
enum class Role : std::uint8_t { kDriver, kExecutor };

std::string_view KindName(JobKind kind);
std::string_view LowerKindName(JobKind kind);
std::optional<JobKind> ParseKind(std::string_view name);
// The value of the label spark-role, which is also the pod set's name.
std::string_view RoleName(JobKind kind, Role role);
std::optional<Role> ParseRole(std::string_view name);

struct JobKey {
  JobKind kind = JobKind::kApplication;
  std::string ns;
  std::string name;

  auto operator<=>(const JobKey&) const = default;
};

// "SparkApplication/team-a/etl": the key of work queues and cache groups.
std::string ToString(const JobKey& key);
std::optional<JobKey> ParseJobKey(std::string_view text);

// The SparkApplication or SparkCluster among an object's ownerReferences, or null.
Json FindJobOwner(Json object);

// The pod among them, or null.
Json FindPodOwner(Json object);

// The entry of status.conditions with this type, or null.
Json FindCondition(Json object, std::string_view type);

// Our annotations, Kueue's, and the operator's for Kueue. Others can be large, and are not kept.
StringMap KueueAnnotations(Json object);

}  // namespace api
