// What a SparkApplication needs from its queue.
#pragma once

#include "quota/plan/explained.h"

namespace apache_application {

quota::ExplainedPlan PlanApplication(api::Json object, const quota::PlanOptions& options,
                                     spark::Findings& findings);

}  // namespace apache_application
