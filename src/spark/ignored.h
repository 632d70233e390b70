// Settings of an application that do nothing on Kubernetes, or not what they seem to. Values are
// never shown: they may be secrets.
#pragma once

#include "spark/conf.h"

namespace spark {

void WarnOfIgnoredKeys(const Conf& conf, bool executor_pods);

}  // namespace spark
