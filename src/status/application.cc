#include "status/application.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "api/hash.h"
#include "api/strings.h"

namespace status {
namespace {

std::string Base36(std::array<unsigned char, 32> number) {
  std::string digits;
  while (std::ranges::any_of(number, [](unsigned char byte) { return byte != 0; })) {
    unsigned remainder = 0;
    for (unsigned char& byte : number) {
      const unsigned part = remainder * 256 + byte;
      byte = static_cast<unsigned char>(part / 36);
      remainder = part % 36;
    }
    digits += "0123456789abcdefghijklmnopqrstuvwxyz"[remainder];
  }
  std::ranges::reverse(digits);
  return digits;
}

// Spark trims booleans and ignores their case.
bool IsTrue(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  return std::ranges::equal(text, std::string_view("true"), {},
                            [](unsigned char c) { return std::tolower(c); });
}

Stage StageOf(api::Json state) {
  constexpr std::array<std::string_view, 6> kFailures{"Failed",
                                                      "DriverEvicted",
                                                      "DriverReadyTimedOut",
                                                      "SchedulingFailure",
                                                      "DriverStartTimedOut",
                                                      "ExecutorsStartTimedOut"};
  const std::string_view name = state["currentStateSummary"].Text();
  if (!state) return Stage::kNoStatus;
  if (name == "ScheduledToRestart") return Stage::kRestarting;
  if (name == "Suspended") return Stage::kSuspended;
  if (name == "Succeeded") return Stage::kSucceeded;
  return std::ranges::contains(kFailures, name) ? Stage::kFailed : Stage::kActive;
}

Stage DecodeStage(api::Json status) {
  Stage stage = StageOf(status["currentState"]);
  const std::string_view name = status["currentState"]["currentStateSummary"].Text();
  if (name != "ResourceReleased" && name != "TerminatedWithoutReleaseResources") return stage;

  // These two do not tell the outcome. The history does, under keys that count up.
  std::int64_t latest = -1;
  for (const auto& [key, state] : status["stateTransitionHistory"].Members()) {
    const auto position = api::ParseCount<std::int64_t>(key).value_or(-1);
    const Stage then = StageOf(state);
    if (position > latest && (then == Stage::kSucceeded || then == Stage::kFailed)) {
      latest = position;
      stage = then;
    }
  }
  return stage;
}

// Values that our webhook carries over belong to no manager, since the API server assigns owners
// before it calls webhooks. An edit by hand is no reason to stop.
bool AnotherWritesFields(api::Json object) {
  for (const api::Json entry : object["metadata"]["managedFields"].Items()) {
    const std::string_view manager = entry["manager"].Text();
    if (manager == kFieldManager || manager.starts_with("kubectl")) continue;
    for (const char* field : {kActiveField, kReadyField, kMaxIdField, kStateField}) {
      if (entry["fieldsV1"]["f:status"][std::string("f:") + field]) return true;
    }
  }
  return false;
}

}  // namespace

std::string AppId(std::string_view ns, std::string_view name, std::int64_t attempt) {
  std::string id = fmt::format("{}-{}", name, attempt);
  if (id.size() <= 46) return id;
  const std::string digest = Base36(api::Sha256(fmt::format("{}/{}/{}", ns, name, attempt)));
  return fmt::format("{:.9}-{:.36}", id, digest);
}

Application DecodeApplication(api::Json object) {
  const api::Json metadata = object["metadata"];
  const api::Json conf = object["spec"]["sparkConf"];
  const api::Json status = object["status"];
  const api::Json own_id = conf["spark.app.id"];
  const std::int64_t attempt =
      status["currentAttemptSummary"]["attemptInfo"]["id"].Integer().value_or(0);
  return {.app_id = own_id ? own_id.String()
                           : AppId(metadata["namespace"].Text(), metadata["name"].Text(), attempt),
          .attempt = attempt,
          .recorded = DecodeFields(status),
          .stage = DecodeStage(status),
          .id_repeats = static_cast<bool>(own_id),
          .dynamic_allocation = IsTrue(conf["spark.dynamicAllocation.enabled"].Text()),
          .operator_writes_fields = AnotherWritesFields(object)};
}

}  // namespace status
