// HTTPS_PROXY and NO_PROXY, as kubectl reads them. No I/O.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <string_view>

#include "kube/kubeconfig.h"

namespace kube {

// Nothing if `server` is reached directly, as loopback always is. An error does not quote
// `https_proxy`, which may hold a password.
std::expected<std::optional<Url>, std::string> ProxyFor(const Url& server,
                                                        const std::string& https_proxy,
                                                        std::string_view no_proxy);

}  // namespace kube
