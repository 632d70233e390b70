// The hooks on what queued jobs create. Both are pure functions of the request.
#pragma once

#include "webhook/review.h"

namespace webhook {

// Gates a new pod that has our label.
Verdict GatePod(const Review& review);

// Lets Kueue's own StatefulSet integration see that a queued job owns this one.
Verdict ClaimStatefulSet(const Review& review);

}  // namespace webhook
