#pragma once

#include "quota/plan/explained.h"

namespace kubeflow {

quota::ExplainedPlan PlanApplication(api::Json object, const quota::PlanOptions& options,
                                     spark::Findings& findings);

}  // namespace kubeflow
