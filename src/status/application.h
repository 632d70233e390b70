// What the executor tally needs to know of a SparkApplication.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "api/json.h"
#include "status/fields.h"

namespace status {

enum class Stage : std::uint8_t {
  kNoStatus,    // The operator has not written status.currentState yet.
  kRestarting,  // The attempt's number is new, and its driver is still to come.
  kSuspended,
  kActive,
  kSucceeded,
  kFailed,
};

struct Application {
  std::string app_id;  // The current attempt's, as in the pod label spark-app-selector.
  std::int64_t attempt = 0;
  Fields recorded;
  Stage stage = Stage::kNoStatus;
  bool id_repeats = false;  // The user chose the id, so every attempt has it.
  bool dynamic_allocation = false;
  bool operator_writes_fields = false;
};

Application DecodeApplication(api::Json object);

// The id that the operator gives an attempt.
std::string AppId(std::string_view ns, std::string_view name, std::int64_t attempt);

}  // namespace status
