// The conf that the operator passes to spark-submit.
#pragma once

#include "spark/conf.h"

namespace kubeflow {

// Rising: spec.memoryOverheadFactor, spec.sparkConf, the typed fields.
spark::Conf ConfOf(api::Json object, spark::Findings& findings);

}  // namespace kubeflow
