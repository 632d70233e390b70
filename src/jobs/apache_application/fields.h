// What the Apache operator does with the fields of a SparkApplication, where that is not what its
// author would expect.
#pragma once

#include "api/json.h"
#include "spark/allocation.h"
#include "spark/conf.h"
#include "spark/pods.h"

namespace apache_application {

// Refuses what the operator would fail, and warns of what it ignores or replaces.
void CheckApplicationFields(api::Json object, const spark::Conf& conf);

// instanceConfig holds thresholds for the application's state, and is often taken for a count.
void WarnOfInstanceConfig(api::Json spec, const spark::Allocation& allocation,
                          const spark::Conf& conf);

// For an application on a standalone master.
void WarnOfMissingSecret(const spark::Conf& conf, const spark::FuturePod& driver);

}  // namespace apache_application
