#include "control/workload_json.h"

#include <algorithm>
#include <array>

#include "api/json_object.h"
#include "api/names.h"
#include "api/strings.h"

namespace control {
namespace {

using api::JsonObject;

// Kueue's scheduler reads this field, not the template's annotations.
std::string TopologyRequest(const api::StringMap& annotations) {
  const auto value = [&annotations](std::string_view name) {
    return api::Lookup(annotations, names::kTopologyPrefix + std::string(name));
  };
  JsonObject request;
  request.AddUnlessEmpty("required", api::Quote(value("required-topology")))
      .AddUnlessEmpty("preferred", api::Quote(value("preferred-topology")))
      .AddUnlessEmpty("podSetGroupName", api::Quote(value("group-name")))
      .AddUnlessEmpty("podSetSliceRequiredTopology", api::Quote(value("slice-required-topology")));
  if (value("unconstrained-topology") == "true") request.Add("unconstrained", "true");
  if (const auto size = api::ParseCount<std::int32_t>(value("slice-size"))) {
    request.Add("podSetSliceSize", std::to_string(*size));
  }
  if (const auto constraints =
          api::JsonDocument::Parse(std::string(value("slice-required-topology-constraints")))) {
    request.Add("podsetSliceRequiredTopologyConstraints", constraints->Root().Dump());
  }
  return request.Dump();
}

std::string PriorityClassRef(const api::Priority& priority) {
  if (priority.class_name.empty()) return "null";
  return JsonObject()
      .AddText("group",
               priority.class_kind == "PriorityClass" ? "scheduling.k8s.io" : "kueue.x-k8s.io")
      .AddText("kind", priority.class_kind)
      .AddText("name", priority.class_name)
      .Dump();
}

JsonObject Queueing(const api::Workload& workload) {
  JsonObject spec;
  spec.AddText("queueName", workload.queue)
      .Add("priority", std::to_string(workload.priority.value))
      .Add("priorityClassRef", PriorityClassRef(workload.priority));
  return spec;
}

std::string Metadata(const api::Workload& workload) {
  api::StringMap labels = workload.labels;
  api::StringMap annotations = workload.annotations;
  labels[names::kPartLabel] = api::PartName(workload.part);
  labels[names::kAttemptLabel] = workload.attempt;
  annotations[names::kJobAnnotation] = api::ToString(workload.job);

  JsonObject metadata;
  if (workload.owned) {
    labels[names::kJobUidLabel] = workload.job_uid;
    const std::array owners{JsonObject()
                                .AddText("apiVersion", "spark.apache.org/v1")
                                .AddText("kind", api::KindName(workload.job.kind))
                                .AddText("name", workload.job.name)
                                .AddText("uid", workload.job_uid)
                                .Add("controller", "true")
                                .Dump()};
    metadata.Add("ownerReferences", api::JsonArray(owners, std::identity()));
  }
  return metadata.AddText("name", workload.meta.name)
      .AddText("namespace", workload.meta.ns)
      .Add("labels", api::JsonStrings(labels))
      .Add("annotations", api::JsonStrings(annotations))
      .Add("finalizers", api::JsonArray(workload.finalizers, api::Quote))
      .Dump();
}

std::string ConditionJson(const api::Condition& condition) {
  JsonObject json;
  if (condition.observed_generation > 0) {
    json.Add("observedGeneration", std::to_string(condition.observed_generation));
  }
  return json.AddText("type", condition.type)
      .AddText("status", condition.status)
      .AddText("reason", condition.reason)
      .AddText("message", condition.message)
      .AddText("lastTransitionTime", api::FormatTime(condition.since))
      .Dump();
}

}  // namespace

std::string NewWorkloadJson(const api::Workload& workload) {
  JsonObject spec = Queueing(workload);
  if (workload.max_seconds) {
    spec.Add("maximumExecutionTimeSeconds", std::to_string(*workload.max_seconds));
  }
  spec.Add("podSets", api::JsonArray(workload.pod_sets, [&workload](const api::PodSet& pod_set) {
             JsonObject json;
             // Part of the room for a resize is of no use.
             if (workload.part == api::Part::kIncrement &&
                 workload.Annotation(names::kForPoolAnnotation).empty()) {
               json.Add("minCount", "1");
             }
             return json.AddText("name", pod_set.name)
                 .Add("count", std::to_string(pod_set.count))
                 .Add("template", api::ToJson(pod_set.sized->shape))
                 .AddUnlessEmpty("topologyRequest", TopologyRequest(pod_set.sized->shape.topology))
                 .Dump();
           }));
  return JsonObject()
      .AddText("apiVersion", "kueue.x-k8s.io/v1beta2")
      .AddText("kind", "Workload")
      .Add("metadata", Metadata(workload))
      .Add("spec", spec.Dump())
      .Dump();
}

std::string StatusChangeJson(const api::Workload& before, const api::Workload& after) {
  JsonObject status;
  if (after.conditions != before.conditions) {
    status.Add("conditions", api::JsonArray(after.conditions, ConditionJson));
  }
  if (after.cluster_queue != before.cluster_queue) status.Add("admission", "null");
  if (!std::ranges::equal(before.pod_sets, after.pod_sets, {}, &api::PodSet::reclaimable,
                          &api::PodSet::reclaimable)) {
    status.Add("reclaimablePods", api::JsonArray(after.pod_sets, [](const api::PodSet& pod_set) {
                 return JsonObject()
                     .AddText("name", pod_set.name)
                     .Add("count", std::to_string(pod_set.reclaimable))
                     .Dump();
               }));
  }
  if (after.past_seconds != before.past_seconds) {
    status.Add("accumulatedPastExecutionTimeSeconds", std::to_string(after.past_seconds));
  }
  if (after.requeues != before.requeues) {
    status.Add("requeueState", JsonObject().Add("count", std::to_string(after.requeues)).Dump());
  }
  return status.Dump();
}

std::string QueueingJson(const api::Workload& workload) { return Queueing(workload).Dump(); }

}  // namespace control
