// Which path does what: probes and metrics on both ports, reviews on the HTTPS one.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "webhook/route.h"
#include "webhook/server/http.h"

namespace webhook {

// /healthz, /readyz and /metrics. `why_not_ready` returns nothing when we are ready.
HttpHandler ProbeHandler(std::function<std::string()> why_not_ready);

struct Reviews {
  std::vector<Route> routes;
  std::function<bool(std::string_view key, std::string_view text)> is_token;
  // Until it is true, reviews get a 503: a hook could only guess.
  std::function<bool()> synced;
};

// Other paths go to `fallback`.
HttpHandler ReviewHandler(Reviews reviews, HttpHandler fallback);

}  // namespace webhook
