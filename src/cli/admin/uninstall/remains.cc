#include "cli/admin/uninstall/remains.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/job.h"
#include "api/json_object.h"
#include "api/names.h"
#include "api/strings.h"
#include "api/workload.h"
#include "cli/admin/common.h"

namespace admin {
namespace {

constexpr std::string_view kOurs = "spark-kueue/";

// How long an executor may wait before Spark writes it off, for the jobs where it does.
using WriteOffs = std::map<api::JobKey, std::chrono::seconds>;

// A merge patch that deletes the keys with any of these prefixes.
std::string Deleting(api::Json map, std::initializer_list<std::string_view> prefixes) {
  api::JsonObject patch;
  for (const auto& [key, value] : map.Members()) {
    if (std::ranges::any_of(prefixes, [&](auto prefix) { return key.starts_with(prefix); })) {
      patch.Add(key, "null");
    }
  }
  return patch.Dump();
}

// The queue label stays: it keeps Kueue's pod integration away from a running job's new executors.
// So does the lifted driver start timeout, which would fail a driver that has waited long. And the
// StatefulSets stay as they are, since any edit of their template restarts a cluster.
std::string UnmarkingPatch(api::Json job, bool resume) {
  api::JsonObject spec;
  spec.AddUnlessEmpty("sparkConf", Deleting(job["spec"]["sparkConf"],
                                            {api::PodLabelKey(api::Role::kDriver, kOurs),
                                             api::PodLabelKey(api::Role::kExecutor, kOurs)}));
  for (const api::Role role : {api::Role::kDriver, api::Role::kExecutor}) {
    const std::string_view name = api::ClusterSpecName(role);
    const std::string labels =
        Deleting(job["spec"][name]["statefulSetSpec"]["template"]["metadata"]["labels"], {kOurs});
    if (labels == "{}") continue;
    spec.Add(name,
             fmt::format(R"({{"statefulSetSpec":{{"template":{{"metadata":{{"labels":{}}}}}}}}})",
                         labels));
  }
  if (resume) spec.Add("suspend", "false");

  const std::string annotations = Deleting(job["metadata"]["annotations"], {kOurs});
  if (annotations == "{}" && spec.Dump() == "{}") return "";
  return api::JsonObject()
      .Add("metadata", api::JsonObject()
                           .Add("uid", job["metadata"]["uid"].Dump())
                           .AddUnlessEmpty("annotations", annotations)
                           .Dump())
      .AddUnlessEmpty("spec", spec.Dump())
      .Dump();
}

void AddJob(api::Json object, api::JobKind kind, Remains& remains) {
  const api::Job job = api::DecodeJob(object, kind);
  const bool resume =
      job.suspended && object["metadata"]["annotations"][names::kSuspendedAnnotation];
  if (resume) remains.jobs[job.Key()].waits = true;
  std::string patch = UnmarkingPatch(object, resume);
  if (patch.empty()) return;
  remains.marks.push_back(
      {.resource = kube::JobResource(kind), .meta = job.meta, .patch = std::move(patch)});
}

void AddWorkload(api::Json object, Remains& remains, WriteOffs& write_offs) {
  api::Workload workload = api::DecodeWorkload(object);
  if (const auto seconds =
          api::ParseCount<std::int32_t>(workload.Annotation(names::kWriteOffAnnotation))) {
    write_offs[workload.job] = std::chrono::seconds(*seconds);
  }
  if (!workload.Ours()) return;

  Undo undo{.resource = kube::kWorkloads, .meta = workload.meta, .then_delete = true};
  if (std::erase(workload.finalizers, names::kFinalizer) > 0) {
    undo.patch = fmt::format(R"({{"metadata":{{"resourceVersion":{},"finalizers":{}}}}})",
                             api::Quote(workload.meta.version),
                             api::JsonArray(workload.finalizers, api::Quote));
  } else if (workload.meta.terminating) {
    return;  // Only another controller's finalizer holds it.
  }
  auto& all = remains.workloads;
  all.insert(workload.Reserved() ? all.end() : all.begin(), std::move(undo));
}

void AddPod(api::Json object, const WriteOffs& write_offs, Remains& remains) {
  const api::Pod pod = api::DecodePod(object);
  if (pod.Finished() || pod.meta.terminating) return;
  // Where Kueue manages the pod itself, the topology gate is its own.
  const bool kueues = object["metadata"]["labels"]["kueue.x-k8s.io/managed"].Text() == "true";
  std::vector<std::string_view> gates;
  for (const api::Json gate : object["spec"]["schedulingGates"].Items()) {
    const std::string_view name = gate["name"].Text();
    if (name == names::kGate || (name == names::kTopologyGate && !kueues)) gates.push_back(name);
  }

  AffectedJob& job = remains.jobs[pod.Job()];
  ++(gates.empty() ? job.running_pods : job.waiting_pods);
  if (gates.empty()) return;
  job.waits = job.waits || pod.role == api::Role::kDriver;

  // Released, an executor that Spark has written off would fail, and count against its application.
  const auto write_off = write_offs.find(pod.Job());
  if (pod.role == api::Role::kExecutor && write_off != write_offs.end() &&
      Now() - pod.meta.created >= write_off->second) {
    remains.gates.push_back({.resource = kube::kPods, .meta = pod.meta, .then_delete = true});
    return;
  }
  const std::string deletions = api::JsonArray(gates, [](std::string_view gate) {
    return api::JsonObject().AddText("name", gate).AddText("$patch", "delete").Dump();
  });
  remains.gates.push_back(
      {.resource = kube::kPods,
       .meta = pod.meta,
       .patch_type = kube::PatchType::kStrategic,
       .patch = fmt::format(R"({{"metadata":{{"uid":{}}},"spec":{{"schedulingGates":{}}}}})",
                            api::Quote(pod.meta.uid), deletions)});
}

}  // namespace

std::expected<Remains, kube::Error> FindRemains(kube::Client& client) {
  Remains remains;
  WriteOffs write_offs;
  const auto jobs = [&](api::JobKind kind) {
    return ForEach(client, kube::JobResource(kind).Collection(),
                   [&](api::Json job) { AddJob(job, kind, remains); });
  };
  return jobs(api::JobKind::kApplication)
      .and_then([&] { return jobs(api::JobKind::kCluster); })
      .and_then([&] {
        return ForEach(client, kube::kWorkloads.Collection(),
                       [&](api::Json workload) { AddWorkload(workload, remains, write_offs); });
      })
      .and_then([&] {
        return ForEach(client, kube::WithSelectors(kube::kPods.Collection(), names::kQueuedLabel),
                       [&](api::Json pod) { AddPod(pod, write_offs, remains); });
      })
      .transform([&] { return std::move(remains); });
}

}  // namespace admin
