// The marks that a queued job passes on to its future pods: our label, and the annotation that
// makes Kueue's webhook gate them even while ours does not answer.
#pragma once

#include <string>

#include "jobs/integration.h"

namespace jobs {

bool IsMarked(const Integration& integration, api::Json object);
void AddMarks(const Integration& integration, api::JsonPatch& patch);
void RemoveMarks(const Integration& integration, api::JsonPatch& patch);

// The merge patch that takes all our marks off a job, and ends a suspension of ours. Empty if it
// has none.
std::string UninstallPatch(const Integration& integration, api::Json object);

}  // namespace jobs
