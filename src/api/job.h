// A SparkApplication or SparkCluster, as the cache keeps it. Its spec is kept as a quota::Plan.
#pragma once

#include <cstdint>
#include <string>

#include "api/meta.h"

namespace api {

struct Job {
  Meta meta;
  JobKind kind = JobKind::kApplication;
  std::int64_t generation = 0;
  StringMap labels;
  StringMap annotations;  // Only ours, Kueue's and the operator's.
  std::string queue;
  std::string state;    // status.currentState.currentStateSummary; empty before the first status.
  bool marked = false;  // Its future pods carry our label.
  bool suspended = false;  // spec.suspend, from operator 1.1.
  bool succeeded = false;  // Its latest attempt did.

  [[nodiscard]] JobKey Key() const { return {.kind = kind, .ns = meta.ns, .name = meta.name}; }
  // Whether the operator will start no further attempt.
  [[nodiscard]] bool Terminated() const;
};

// The sparkConf key that gives the pods of `role` a label.
std::string PodLabelKey(Role role, std::string_view label);
// The member of a SparkCluster's spec that describes the pods of `role`.
std::string_view ClusterSpecName(Role role);

Job DecodeJob(Json object, JobKind kind);

}  // namespace api
