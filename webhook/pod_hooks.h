// The hooks on what queued jobs create.
#pragma once

#include <functional>
#include <optional>

#include "api/pod.h"
#include "webhook/review.h"

namespace webhook {

// Gates a new pod that has our label.
Verdict GatePod(const Review& review);

using FindPod = std::function<std::optional<api::Pod>(std::string_view ns, std::string_view name)>;

// Labels and gates a new executor that lacks our label, if its driver has it. Application code can
// change the conf that the label comes from.
Verdict ClaimExecutor(const Review& review, const FindPod& find_pod);

// Lets Kueue's own StatefulSet integration see that a queued job owns this one.
Verdict ClaimStatefulSet(const Review& review);

}  // namespace webhook
