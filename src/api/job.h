// A SparkApplication or SparkCluster, as the cache keeps it. Its spec is kept as a quota::Plan.
#pragma once

#include <cstdint>
#include <string>

#include "api/meta.h"

namespace api {

// What we ask of a job's operator, for one attempt.
enum class JobEdit : std::uint8_t {
  kSuspend,
  kResume,
  kHoldEnd,      // Do not record the attempt's end, since we are about to delete its driver.
  kLendRestart,  // The driver was deleted: start the job again, at no cost to its own restarts.
  kEndEviction,  // Take both back.
  kTimeOut,      // The driver has had its time to start.
  kEndTimeOut,
};

// The edits in force. Each string is the id of the attempt that the edit was made for.
struct JobEdits {
  std::string suspended;
  std::string evicted;
  bool restart_lent = false;
  bool restart_taken = false;  // The operator has tried to start the next attempt.
  std::string timed_out;
};

// The operator's own count of attempts, and its rules for them.
struct Restarts {
  std::int64_t attempt = 0;
  std::int64_t spent = 0;
  std::string config;  // As JSON.
};

struct Job {
  Meta meta;
  JobKind kind = JobKind::kApplication;
  std::int64_t generation = 0;
  StringMap labels;
  StringMap annotations;  // Only ours, Kueue's and the operator's.
  std::string queue;
  std::string state;    // status.currentState.currentStateSummary; empty before the first status.
  bool marked = false;  // Its future pods carry our label.
  bool suspended = false;    // spec.suspend, from operator 1.1.
  bool succeeded = false;    // Its latest attempt did.
  bool stopping = false;     // The operator has seen its latest attempt end.
  Duration start_timeout{};  // For a released driver. Zero for none.
  JobEdits edits;
  Restarts restarts;

  [[nodiscard]] JobKey Key() const { return {.kind = kind, .ns = meta.ns, .name = meta.name}; }
  // Whether the operator will start no further attempt.
  [[nodiscard]] bool Terminated() const;
};

// The sparkConf key that gives the pods of `role` a label.
std::string PodLabelKey(Role role, std::string_view label);
std::string PodAnnotationKey(Role role, std::string_view annotation);
// The member of a SparkCluster's spec that describes the pods of `role`.
std::string_view ClusterSpecName(Role role);

Job DecodeJob(Json object, JobKind kind);

}  // namespace api
