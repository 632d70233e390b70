// The two halves of MakePlan. Both report through conf.findings().
#pragma once

#include "quota/plan/explained.h"
#include "spark/conf.h"

namespace quota {

ExplainedPlan PlanApplication(api::Json object, const spark::Conf& conf,
                              const PlanOptions& options);
ExplainedPlan PlanCluster(api::Json object, const spark::Conf& conf, const PlanOptions& options);

}  // namespace quota
