// Containers, mounts, volumes and references of a pod template that lack a part.
#pragma once

#include <string>
#include <vector>

#include "spark/pods.h"

namespace spark {

// Refuses them, as the API server would refuse the pod.
void CheckPodParts(const FuturePod& pod, Findings& findings);

// The volumes that the template mounts and leaves to Spark or a StatefulSet to add.
std::vector<std::string_view> MountsOfAddedVolumes(const FuturePod& pod);

}  // namespace spark
