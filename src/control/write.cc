#include "control/write.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/json_object.h"
#include "api/names.h"
#include "control/workload_json.h"
#include "jobs/apache_application/tolerations.h"

namespace control {
namespace {

using api::JsonObject;
using Verb = Write::Verb;

// A merge patch, with `metadata` and the guard.
JsonObject Guarded(const api::Meta& meta, JsonObject metadata = {}) {
  JsonObject patch;
  patch.Add("metadata", metadata.AddText("resourceVersion", meta.version).Dump());
  return patch;
}

// Metadata that sets one annotation, or removes it when the value is empty.
JsonObject Annotating(std::string_view key, std::string_view value) {
  JsonObject metadata;
  metadata.Add("annotations",
               JsonObject().Add(key, value.empty() ? "null" : api::Quote(value)).Dump());
  return metadata;
}

bool SameToleration(const std::string& left, const std::string& right) {
  const auto fields = [](const std::string& json) {
    const auto document = api::JsonDocument::Parse(json);
    api::StringMap strings = document ? document->Root().Strings() : api::StringMap();
    strings.emplace("operator", "Equal");
    return strings;
  };
  return fields(left) == fields(right);
}

std::string OpenedSpec(const quota::ReleasePod& release) {
  std::vector<std::string> gates = release.pod->gated->gates;
  std::erase(gates, names::kGate);
  if (api::IsSuspendedByUs(release.pod->gated->annotations))
    std::erase(gates, names::kAdmissionGate);
  if (!release.keep_topology_gate) std::erase(gates, names::kTopologyGate);
  JsonObject spec;
  spec.Add("schedulingGates", api::JsonArray(gates, [](const std::string& gate) {
             return JsonObject().AddText("name", gate).Dump();
           }));
  spec.AddUnlessEmpty("nodeSelector", api::JsonStrings(release.update.node_selector));
  if (release.update.tolerations.empty()) return spec.Dump();

  std::vector<std::string> tolerations = release.pod->sized->shape.tolerations;
  for (const std::string& added : release.update.tolerations) {
    const auto same = [&added](const std::string& had) { return SameToleration(had, added); };
    if (std::ranges::none_of(tolerations, same)) tolerations.push_back(added);
  }
  return spec.Add("tolerations", api::JsonArray(tolerations, std::identity())).Dump();
}

struct Encoder {
  Write operator()(const quota::CreateWorkload& create) const {
    return {.verb = Verb::kCreate,
            .resource = kube::kWorkloads,
            .body = NewWorkloadJson(create.workload)};
  }

  Write operator()(const quota::EditWorkload& edit) const {
    const api::Workload& before = *edit.before;
    // A merge patch would have to repeat the templates, of which we keep only a part.
    std::string counts;
    for (std::size_t index = 0; index < before.pod_sets.size(); ++index) {
      const std::int32_t count = edit.after.pod_sets[index].count;
      if (count == before.pod_sets[index].count) continue;
      counts += fmt::format(R"(,{{"op":"add","path":"/spec/podSets/{}/count","value":{}}})", index,
                            count);
    }
    if (!counts.empty()) {
      return {
          .verb = Verb::kJsonPatch,
          .resource = kube::kWorkloads,
          .body = fmt::format(R"([{{"op":"add","path":"/metadata/resourceVersion","value":{}}}{}])",
                              api::Quote(before.meta.version), counts)};
    }
    const JsonObject gates = Annotating(names::kAdmissionGatedByAnnotation,
                                        edit.after.Annotation(names::kAdmissionGatedByAnnotation));
    return {.resource = kube::kWorkloads,
            .body = Guarded(before.meta, gates).Add("spec", QueueingJson(edit.after)).Dump()};
  }

  Write operator()(const quota::SetWorkloadStatus& set) const {
    return {.resource = kube::kWorkloads,
            .subresource = "/status",
            .body = Guarded(set.before->meta)
                        .Add("status", StatusChangeJson(*set.before, set.after))
                        .Dump()};
  }

  Write operator()(const quota::DeleteWorkload& /*remove*/) const {
    return {.verb = Verb::kDelete, .resource = kube::kWorkloads};
  }

  Write operator()(const quota::DropFinalizer& drop) const {
    std::vector<std::string> others = drop.workload->finalizers;
    std::erase(others, names::kFinalizer);
    return {.resource = kube::kWorkloads,
            .body = Guarded(drop.workload->meta,
                            JsonObject().Add("finalizers", api::JsonArray(others, api::Quote)))
                        .Dump()};
  }

  Write operator()(const quota::ReleasePod& release) const {
    JsonObject patch =
        Guarded(release.pod->meta,
                JsonObject()
                    .AddUnlessEmpty("labels", api::JsonStrings(release.update.labels))
                    .AddUnlessEmpty("annotations", api::JsonStrings(release.update.annotations)));
    if (release.pod->gated) patch.Add("spec", OpenedSpec(release));
    return {.resource = kube::kPods, .body = patch.Dump()};
  }

  Write operator()(const quota::DeletePod& /*remove*/) const {
    return {.verb = Verb::kDelete, .resource = kube::kPods};
  }

  Write operator()(const quota::ResizePod& resize) const {
    const auto sized = [&resize](const std::vector<api::Container>& containers) {
      api::Sizes sizes = resize.sizes;
      std::erase_if(sizes, [&containers](const api::Container& size) {
        return !std::ranges::contains(containers, size.name, &api::Container::name);
      });
      return api::JsonArray(sizes, [](const api::Container& size) {
        const JsonObject resources = JsonObject()
                                         .AddUnlessEmpty("requests", api::ToJson(size.requests))
                                         .AddUnlessEmpty("limits", api::ToJson(size.limits));
        return JsonObject().AddText("name", size.name).Add("resources", resources.Dump()).Dump();
      });
    };
    const api::PodShape& shape = resize.pod->sized->shape;
    const JsonObject spec = JsonObject()
                                .Add("containers", sized(shape.containers))
                                .AddUnlessEmpty("initContainers", sized(shape.init_containers));
    return {.verb = Verb::kStrategicPatch,
            .resource = kube::kPods,
            .subresource = "/resize",
            .body = Guarded(resize.pod->meta).Add("spec", spec.Dump()).Dump()};
  }

  Write operator()(const quota::ClearWish& clear) const {
    return {.resource = kube::kPods,
            .body = Guarded(clear.pod->meta, Annotating(names::kWishAnnotation, {})).Dump()};
  }

  Write operator()(const quota::EditJob& edit) const {
    return {.resource = kube::JobResource(edit.job->kind),
            .body = apache_application::Edit(*edit.job, edit.edit, edit.attempt)};
  }

  Write operator()(const quota::DeleteJob& remove) const {
    return {.verb = Verb::kDelete, .resource = kube::JobResource(remove.job->kind)};
  }
};

}  // namespace

Write ToWrite(const quota::Change& change) {
  Write write = std::visit(Encoder(), change);
  write.target = quota::Target(change);
  return write;
}

kube::Reply Send(kube::Client& client, const Write& write) {
  const api::Meta& target = write.target;
  const std::string path = write.resource.Object(target.ns, target.name) + write.subresource;
  switch (write.verb) {
    case Verb::kCreate:
      return client.Create(write.resource.Collection(target.ns), write.body);
    case Verb::kDelete:
      return client.Delete(path, target.uid, target.version);
    case Verb::kJsonPatch:
      return client.Patch(path, kube::PatchType::kJson, write.body);
    case Verb::kStrategicPatch:
      return client.Patch(path, kube::PatchType::kStrategic, write.body);
    case Verb::kMergePatch:
      break;
  }
  return client.Patch(path, kube::PatchType::kMerge, write.body);
}

}  // namespace control
