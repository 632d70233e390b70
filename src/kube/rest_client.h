// The Client over a Transport: which calls are tried again, and what a reply means.
#pragma once

#include <memory>

#include "kube/client.h"
#include "kube/transport.h"

namespace kube {

std::unique_ptr<Client> MakeClient(Transport transport);

}  // namespace kube
