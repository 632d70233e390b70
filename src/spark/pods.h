// The pods that Spark and the operator will create.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/meta.h"
#include "api/pod_shape.h"
#include "spark/conf.h"
#include "spark/devices.h"
#include "spark/memory.h"
#include "spark/pod_template.h"

namespace spark {

// A label or annotation of a future pod, and the field of the Spark object that sets it.
struct Mark {
  std::string_view key;
  std::string_view value;
  std::string field;
};

struct FuturePod {
  PodTemplate from;
  api::PodShape shape;
  std::size_t main = 0;     // Spark's own container, as an index into shape.containers.
  api::Json main_template;  // Its entry in the template, if it has one.
  std::vector<Term> terms;  // What that container requests.
  // The user's, in key order. Where sparkConf and the template both set a key, sparkConf's.
  std::vector<Mark> labels;
  std::vector<Mark> annotations;
  std::optional<TaskSlots> slots;  // Of an executor.
};

FuturePod ApplicationPod(api::Json spec, const Conf& conf, api::Role role);
// A SparkCluster's master or worker.
FuturePod ClusterPod(api::Json spec, const Conf& conf, api::Role role);

// The JSON of an executor or worker pod of `object`, for a dry run.
std::string ProbeJson(api::Json object, api::JobKind kind, const Conf& conf, const FuturePod& pod);

}  // namespace spark
