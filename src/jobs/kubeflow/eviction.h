// The operator's states, and how an evicted application gets back into its queue.
//
// spec.suspend alone would rerun a job whose driver succeeds just before the operator deletes it.
// So an admission policy first holds back the attempt's end, and we delete the driver only if it
// still runs. Suspending and resuming then makes the operator submit the job again.
#pragma once

#include <string>
#include <string_view>

#include "api/job.h"
#include "api/json_patch.h"

namespace kubeflow {

api::Job DecodeState(api::Json object);

std::string Edit(const api::Job& job, api::JobEdit edit, std::string_view attempt);

// Keeps an eviction that is under way across a user's edit. A copy of a job has none.
void KeepEviction(api::Json object, api::Json before, api::JsonPatch& patch);

// Takes the evicted attempt off the operator's counts, which resuming is about to raise.
void RefundAttempt(api::Json object, api::Json before, api::JsonPatch& patch);

}  // namespace kubeflow
