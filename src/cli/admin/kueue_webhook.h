// Kueue's pod webhook. It gates every pod that has our annotation, and a running driver puts that
// on its executors for as long as it lives. So a removal must exempt the jobs that outlive it.
#pragma once

#include <expected>
#include <optional>
#include <set>
#include <string>

#include "api/meta.h"
#include "cli/admin/common.h"

namespace admin {

inline constexpr char kExemptionName[] = "left-by-spark-kueue";

struct KueuePodWebhook {
  std::string configuration;
  std::string exemption;  // The CEL of the match condition that a removal left, if any.
};

std::expected<std::optional<KueuePodWebhook>, kube::Error> FindKueuePodWebhook(
    kube::Client& client);

// Has it pass over the pods of these jobs that have our annotation.
Result ExemptFromKueuesGate(kube::Client& client, const std::set<api::JobKey>& jobs);

// The command that takes the exemption out again.
std::string EndExemptionCommand(const KueuePodWebhook& webhook);

}  // namespace admin
