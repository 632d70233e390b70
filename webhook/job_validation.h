// The validating hook on SparkApplications and SparkClusters.
#pragma once

#include <expected>
#include <functional>
#include <optional>

#include "api/catalog.h"
#include "api/job.h"
#include "api/settings.h"
#include "webhook/review.h"

namespace webhook {

// What CheckJob may ask the cluster. An error is a message.
struct JobLookups {
  std::function<std::expected<bool, std::string>(const api::Job&)> holds_quota;
  std::function<std::optional<api::JsonDocument>(const api::JobKey&)> find_cluster;
  // What the API server answers to a dry run of this pod. Empty if it would take it.
  std::function<std::string(const std::string& pod)> try_pod;
};

// Refuses what Spark or the queue would refuse later, all faults at once.
Verdict CheckJob(const Review& review, const api::Settings& settings, const api::Catalog& catalog,
                 const JobLookups& lookups);

}  // namespace webhook
