// The cluster's queues and our settings, read once instead of watched.
#pragma once

#include <expected>
#include <string>

#include "api/queue_config.h"
#include "api/settings.h"
#include "kube/client.h"

namespace admin {

struct ReadableQueueConfig {
  api::QueueConfig queue_config;
  bool complete = true;  // False if the caller may not list some kind, as most tenants may not.
};

// With the LocalQueues of `ns`, or of all namespaces if it is empty.
std::expected<ReadableQueueConfig, kube::Error> ReadQueueConfig(kube::Client& client,
                                                                const std::string& ns);

std::expected<api::ParsedSettings, kube::Error> ReadSettings(kube::Client& client,
                                                             const std::string& install_ns);

}  // namespace admin
