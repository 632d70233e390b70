// The real Transport: logs in, and reuses connections.
#pragma once

#include <expected>
#include <string>

#include "kube/kubeconfig.h"
#include "kube/transport.h"

namespace kube {

// Fails if the credentials cannot be read.
std::expected<Transport, std::string> MakePool(Config config);

}  // namespace kube
