// What the Apache operator's two kinds have in common.
#pragma once

#include <string>
#include <string_view>

#include "api/job.h"
#include "spark/conf.h"

namespace apache {

inline constexpr std::string_view kApiPath = "/apis/spark.apache.org/v1";

// Empty before the first status.
std::string_view StateOf(api::Json object);
api::Job DecodeState(api::Json object);

spark::Conf ConfOf(api::Json object, spark::Findings& findings);

// The merge patch that sets or clears spec.suspend, which operator 1.1 has.
std::string SetSuspend(const api::Job& job, bool suspend, std::string_view attempt);

}  // namespace apache
