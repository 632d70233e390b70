// The CRDs of the Apache operator 1.0.0, as far as `explain` checks them.
#pragma once

#include "spark/schema.h"

namespace apache {

const spark::Schema& ApplicationSchema();
const spark::Schema& ClusterSchema();

}  // namespace apache
