// Values of sparkConf that stop a driver or its executors at start, beyond those that size a pod.
#pragma once

#include <string_view>
#include <vector>

#include "spark/conf.h"

namespace spark {

// `executor_pods` is false under a standalone or local master, where nothing reads the keys that
// allocate them.
void CheckStartUp(const Conf& conf, bool executor_pods);

// The keys whose type or range it checks.
std::vector<std::string_view> StartUpKeys();

}  // namespace spark
