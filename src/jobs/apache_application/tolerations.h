// The two parts of spec.applicationTolerations that we take over from the user: the restart config,
// so that an eviction spends no restart, and the driver start timeout, so that it does not run
// while the driver waits. Annotations keep the user's own values.
#pragma once

#include <string>
#include <string_view>

#include "api/job.h"
#include "api/json_patch.h"

namespace apache_application {

// Fills in what the job's tolerations, status and annotations say of its attempts.
void DecodeAttempts(api::Json object, api::Job& job);

// As a merge patch.
std::string Edit(const api::Job& job, api::JobEdit edit, std::string_view attempt);

// Takes what the user has written for their own values, and puts ours back over it. So a GitOps
// tool that reverts the spec changes nothing. `before` is null for a new job.
void KeepTolerations(api::Json object, api::Json before, api::JsonPatch& patch);

// Takes the end of an evicted attempt out of a status that the operator writes.
void HideEviction(api::Json object, api::Json before, api::JsonPatch& patch);

}  // namespace apache_application
