// The hooks on SparkApplications and SparkClusters.
#pragma once

#include <expected>
#include <functional>
#include <optional>

#include "api/catalog.h"
#include "api/job.h"
#include "api/settings.h"
#include "webhook/review.h"

namespace webhook {

// Gives a new job with no queue label the default queue, where there is one.
Verdict DefaultQueue(const Review& review, const api::Settings& settings,
                     const api::Catalog& catalog);

// Marks a queued job's future pods. A job that will be refused is left alone.
Verdict MarkJob(const Review& review, const api::Settings& settings);

// What CheckJob may ask the cluster. An error is a message.
struct JobLookups {
  std::function<std::expected<bool, std::string>(const api::Job&)> holds_quota;
  std::function<std::optional<api::JsonDocument>(const api::JobKey&)> find_cluster;
};

// Refuses what Spark or the queue would refuse later, all faults at once.
Verdict CheckJob(const Review& review, const api::Settings& settings, const api::Catalog& catalog,
                 const JobLookups& lookups);

}  // namespace webhook
