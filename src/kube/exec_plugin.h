// Credentials from a kubeconfig's `exec` command.
#pragma once

#include <expected>
#include <string>

#include "kube/credentials.h"
#include "kube/kubeconfig.h"

namespace kube {

// Runs config.exec, and puts the token or certificate that it prints into `login`.
std::expected<void, std::string> RunExecPlugin(const Config& config, Login& login);

}  // namespace kube
