// The volumes and secrets that sparkConf adds to a pod.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "spark/conf.h"

namespace spark {

// `role` is driver or executor. Refuses those that are incomplete or of an unknown type, and
// returns the volumes' names.
std::set<std::string, std::less<>> ReadVolumes(const Conf& conf, std::string_view role);

// Whether Spark may add a volume of this name by itself, which a template can then mount.
bool IsSparksOwnVolume(std::string_view name);

}  // namespace spark
