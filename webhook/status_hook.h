// The hook on sparkapplications/status. The operator writes its whole status, which would erase the
// executor fields, and would show an evicted attempt as a job that has ended.
#pragma once

#include "api/settings.h"
#include "webhook/review.h"

namespace webhook {

// Our own writes must not reach it, or it would undo our clears.
Verdict MutateStatus(const Review& review, const api::Settings& settings);

}  // namespace webhook
