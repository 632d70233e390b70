// The JVM options of a driver or executor.
#pragma once

#include "api/meta.h"
#include "spark/conf.h"

namespace spark {

// Refuses options that Spark or the JVM refuses. A message quotes only the name or size at fault,
// since the others may hold passwords.
void CheckJavaOptions(const Conf& conf, api::Role role);

}  // namespace spark
