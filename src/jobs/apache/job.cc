#include "jobs/apache/job.h"

#include <algorithm>

#include "api/json_writer.h"
#include "api/names.h"

namespace apache {

std::string_view StateOf(api::Json object) {
  return object["status"]["currentState"]["currentStateSummary"].Text();
}

api::Job DecodeState(api::Json object) {
  const std::string_view state = StateOf(object);
  return {.suspended = object["spec"]["suspend"].IsTrue(),
          .terminated = state == "ResourceReleased" || state == "TerminatedWithoutReleaseResources",
          .succeeded = std::ranges::any_of(object["status"]["stateTransitionHistory"].Members(),
                                           [](const auto& step) {
                                             return step.second["currentStateSummary"].Text() ==
                                                    "Succeeded";
                                           }),
          .edits = {
              .suspended = object["metadata"]["annotations"][names::kSuspendedAnnotation].String(),
              .suspension_seen = state == "Suspended"}};
}

spark::Conf ConfOf(api::Json object, spark::Findings& findings) {
  const api::Json spec = object["spec"];
  return {spec["sparkConf"], spec["runtimeVersions"]["sparkVersion"].Text(), findings};
}

std::string SetSuspend(const api::Job& job, bool suspend, std::string_view attempt) {
  api::JsonValue patch{{"spec", {{"suspend", suspend}}}};
  patch["metadata"]["resourceVersion"] = job.meta.version;
  patch["metadata"]["annotations"][names::kSuspendedAnnotation] =
      suspend ? api::JsonValue(attempt) : nullptr;
  return api::Dump(patch);
}

}  // namespace apache
