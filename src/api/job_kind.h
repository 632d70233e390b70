// What code outside src/jobs may know of a kind of job.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "api/json.h"

namespace api {

// A cluster's master counts as its driver, and its workers as its executors.
enum class Role : std::uint8_t { kDriver, kExecutor };

// As in the keys of sparkConf.
constexpr std::string_view SparkName(Role role) {
  return role == Role::kDriver ? "driver" : "executor";
}

// Each kind has one, so kinds are compared by address.
struct JobKind {
  std::string_view id;        // Stored on Workloads, so it never changes.
  std::string_view api_path;  // "/apis/<group>/<version>".
  std::string_view name;      // The object's `kind`.
  std::string_view singular;
  std::string_view plural;
  std::string_view name_label;  // On a pod, it names the job.
  // The values of the pod label spark-role, which are also the names of the pod sets.
  std::string_view driver;
  std::string_view executor;
  // A deleted pod comes back, so the job has a single attempt. Otherwise each driver is one.
  bool recreates_pods = false;
  bool has_executor_status = false;

  [[nodiscard]] std::string_view RoleName(Role role) const {
    return role == Role::kDriver ? driver : executor;
  }
  [[nodiscard]] std::string_view ApiVersion() const;
  [[nodiscard]] std::string_view Group() const;
  [[nodiscard]] std::string CrdName() const;
};
using JobKinds = std::span<const JobKind* const>;

// Null if there is none.
const JobKind* FindKind(JobKinds kinds, std::string_view id);

struct JobKey {
  const JobKind* kind = nullptr;  // Null in the key of no job.
  std::string ns;
  std::string name;

  bool operator==(const JobKey&) const = default;
  bool operator<(const JobKey& other) const;
};

// "<id>/<namespace>/<name>": the key of work queues and cache groups.
std::string ToString(const JobKey& key);
std::optional<JobKey> ParseJobKey(JobKinds kinds, std::string_view text);

struct JobOwner {
  const JobKind* kind = nullptr;
  std::string_view name;
  std::string_view uid;

  explicit operator bool() const { return kind != nullptr; }
};

// The job among an object's ownerReferences.
JobOwner FindJobOwner(JobKinds kinds, Json object);

}  // namespace api
