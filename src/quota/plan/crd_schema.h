// The CRDs of the Apache operator 1.0.0, as far as `explain` checks them.
#pragma once

#include "api/meta.h"
#include "spark/schema.h"

namespace quota {

const spark::Schema& CrdSchema(api::JobKind kind);

}  // namespace quota
