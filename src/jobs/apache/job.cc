#include "jobs/apache/job.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/json_writer.h"
#include "api/names.h"
#include "api/strings.h"

namespace apache {

std::string_view StateOf(api::Json object) {
  return object["status"]["currentState"]["currentStateSummary"].Text();
}

namespace {

bool IsTerminal(std::string_view state) {
  return state == "ResourceReleased" || state == "TerminatedWithoutReleaseResources";
}

// The step before the last, by the numbers that are the history's keys.
std::string Failure(api::Json object) {
  if (!IsTerminal(StateOf(object))) return {};
  std::pair<std::int64_t, api::Json> last(-1, {});
  for (const auto& [key, step] : object["status"]["stateTransitionHistory"].Members()) {
    const std::int64_t number = api::ParseCount<std::int64_t>(key).value_or(0);
    if (number > last.first && !IsTerminal(step["currentStateSummary"].Text()))
      last = {number, step};
  }
  const std::string_view state = last.second["currentStateSummary"].Text();
  const std::string_view message = last.second["message"].Text();
  if (state == "Succeeded") return {};
  return spark::OneLine(message.empty() ? std::string(state)
                                        : fmt::format("{}: {}", state, message));
}

}  // namespace

api::Job DecodeState(api::Json object) {
  const std::string_view state = StateOf(object);
  const bool suspended = object["spec"]["suspend"].IsTrue();
  const std::string_view attempt =
      object["metadata"]["annotations"][names::kSuspendedAnnotation].Text();
  return {.suspended = suspended,
          .terminated = IsTerminal(state),
          .succeeded = std::ranges::any_of(object["status"]["stateTransitionHistory"].Members(),
                                           [](const auto& step) {
                                             return step.second["currentStateSummary"].Text() ==
                                                    "Succeeded";
                                           }),
          .failure = Failure(object),
          .edits = {.suspended = std::string(attempt),
                    .suspension_seen = state == "Suspended",
                    .must_resume = suspended && !attempt.empty()}};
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
