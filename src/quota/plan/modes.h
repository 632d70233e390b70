// The mode and the executor counts of an application, however it was submitted.
#pragma once

#include "quota/plan/explained.h"
#include "spark/allocation.h"
#include "spark/conf.h"

namespace quota {

// Executors that the operator needs to see, whatever Spark's minimum.
struct Floor {
  std::int32_t executors = 0;
  const char* field = "";
};

ExplainedPlan PlanDriverOnly(const spark::Conf& conf, spark::Language language,
                             const spark::Master& master);
ExplainedPlan PlanFixed(const spark::Allocation& allocation, const spark::Conf& conf);
// The annotations of `object` choose the mode.
ExplainedPlan PlanDynamic(api::Json object, const spark::Allocation& allocation,
                          const spark::Conf& conf, const Floor& least, const PlanOptions& options);

}  // namespace quota
