#include "api/job.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"

namespace api {
namespace {

bool IsMarked(Json spec, JobKind kind) {
  const Json mark = kind == JobKind::kApplication
                        ? spec["sparkConf"][PodLabelKey(Role::kDriver, names::kQueuedLabel)]
                        : spec[ClusterSpecName(Role::kDriver)]["statefulSetSpec"]["template"]
                              ["metadata"]["labels"][names::kQueuedLabel];
  return static_cast<bool>(mark);
}

}  // namespace

bool Job::Terminated() const {
  return state == "ResourceReleased" || state == "TerminatedWithoutReleaseResources" ||
         (kind == JobKind::kCluster && state == "Failed");
}

std::string PodLabelKey(Role role, std::string_view label) {
  return fmt::format("spark.kubernetes.{}.label.{}", RoleName(JobKind::kApplication, role), label);
}

std::string PodAnnotationKey(Role role, std::string_view annotation) {
  return fmt::format("spark.kubernetes.{}.annotation.{}", RoleName(JobKind::kApplication, role),
                     annotation);
}

std::string_view ClusterSpecName(Role role) {
  return role == Role::kDriver ? "masterSpec" : "workerSpec";
}

Job DecodeJob(Json object, JobKind kind) {
  const Json metadata = object["metadata"];
  Job job{.meta = DecodeMeta(object),
          .kind = kind,
          .generation = metadata["generation"].Integer().value_or(0),
          .queue = metadata["labels"][names::kQueueLabel].String(),
          .state = object["status"]["currentState"]["currentStateSummary"].String(),
          .marked = IsMarked(object["spec"], kind),
          .suspended = object["spec"]["suspend"].IsTrue()};
  job.succeeded = std::ranges::any_of(
      object["status"]["stateTransitionHistory"].Members(),
      [](const auto& step) { return step.second["currentStateSummary"].Text() == "Succeeded"; });
  job.labels = metadata["labels"].Strings();
  job.annotations = KueueAnnotations(object);
  return job;
}

}  // namespace api
