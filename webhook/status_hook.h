// The hook on sparkapplications/status. The operator writes its whole status, which would erase the
// executor fields.
#pragma once

#include "api/settings.h"
#include "webhook/review.h"

namespace webhook {

// Our own writes must not reach it, or it would undo our clears.
Verdict CarryExecutorStatus(const Review& review, const api::Settings& settings);

}  // namespace webhook
