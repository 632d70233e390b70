// Runs a function for as long as this process holds a Lease, again and again.
#pragma once

#include <functional>
#include <stop_token>

#include "kube/client.h"
#include "kube/lease.h"

namespace kube {

// Must return soon after `stop` is requested. `guarded` refuses writes once the term is over.
using Lead = std::function<void(Client& guarded, std::optional<api::Time> vacant_since,
                                std::stop_token stop)>;

// Returns after `stop` is requested, once the last term has ended and the Lease is released.
void RunElection(Client& client, const Lease::Options& options, const Lead& lead,
                 const std::stop_token& stop);

}  // namespace kube
