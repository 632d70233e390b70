// A pod's size while it changes: the request that we record, the spec, and what the node reports.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/pod.h"

namespace api {

// The CPU and memory of each container that can be resized, under its name.
using Sizes = std::vector<Container>;

Sizes SizesOf(const PodShape& shape);
// Containers that `sizes` does not name, and resources that it does not set, stay as they are.
PodShape Resized(PodShape shape, const Sizes& sizes);
// Whether any container would request more of something.
bool Grows(const PodShape& shape, const Sizes& sizes);

// What a pod is charged once its spec has `sizes`: a decrease counts only when it is in force.
Resources ChargeAfter(const Pod& pod, const Sizes& sizes);

// The value of the annotation spark-kueue/resize-wish.
std::string ToJson(const PendingResize& pending);

// Null for a pod with no pending whose node reports the size in its spec.
std::shared_ptr<const Resizing> DecodeResizing(Json pod, const PodShape& spec);

}  // namespace api
