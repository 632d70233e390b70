// Reads a whole collection, a page at a time.
#pragma once

#include <expected>
#include <functional>
#include <stop_token>
#include <string>

#include "kube/client.h"

namespace kube {

// Calls `on_item` for each object at `path`, which may carry selectors, and returns the list's
// resourceVersion. An item is valid only during the call.
std::expected<std::string, Error> List(Client& client, const std::string& path,
                                       const std::function<void(api::Json)>& on_item,
                                       const std::stop_token& stop = {});

}  // namespace kube
