// Steps a Keeper whenever what it keeps changes.
#pragma once

#include <stop_token>

#include "certs/keeper.h"
#include "kube/client.h"

namespace certs {

// Returns when `stop` is requested.
void RunKeeper(kube::Client& client, Keeper& keeper, const std::stop_token& stop);

}  // namespace certs
