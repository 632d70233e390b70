// The pod for a dry run. It keeps the whole template, because admission policies and sidecar
// injectors look at more than its size.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "api/json_object.h"
#include "api/names.h"
#include "spark/pods.h"

namespace spark {
namespace {

using api::Json;
using api::JsonObject;

// The members of an object, each as JSON.
class Members {
 public:
  explicit Members(Json object) {
    for (const auto& [key, value] : object.Members()) {
      if (value) members_[key] = value.Dump();
    }
  }

  // Does nothing for empty `text`.
  void SetText(std::string_view key, std::string_view text) {
    if (!text.empty()) members_[key] = api::Quote(text);
  }
  void Set(std::string_view key, std::string json) { members_[key] = std::move(json); }
  [[nodiscard]] bool Has(std::string_view key) const { return members_.contains(key); }

  [[nodiscard]] std::string Dump() const {
    JsonObject object;
    for (const auto& [key, json] : members_) object.Add(key, json);
    return object.Dump();
  }

 private:
  std::map<std::string_view, std::string> members_;
};

api::StringMap ToMap(const std::vector<Mark>& marks) {
  api::StringMap strings;
  for (const Mark& mark : marks) {
    const bool placeholder =
        mark.value.contains("{{APP_ID}}") || mark.value.contains("{{EXECUTOR_ID}}");
    strings.emplace(mark.key, placeholder ? "probe" : mark.value);
  }
  return strings;
}

std::string Metadata(Json object, api::JobKind kind, const Conf& conf, const FuturePod& pod) {
  const std::string name = object["metadata"]["name"].String();
  const std::string_view role = api::RoleName(kind, api::Role::kExecutor);
  api::StringMap labels = ToMap(pod.labels);
  labels[names::kRoleLabel] = role;
  if (IsLabelValue(conf.version_text())) labels["spark-version"] = conf.version_text();
  if (kind == api::JobKind::kApplication) {
    labels[names::kAppNameLabel] = name;
    labels["spark.operator/name"] = "spark-kubernetes-operator";
    labels[names::kAppIdLabel] = "probe";
    labels["spark-exec-resourceprofile-id"] = "0";
  } else {
    labels[names::kClusterNameLabel] = name;
  }
  return JsonObject()
      .AddText("generateName", fmt::format("{}-{}-", name.empty() ? "spark" : name, role))
      .AddUnlessEmpty("namespace", api::Quote(object["metadata"]["namespace"].Text()))
      .Add("labels", api::JsonStrings(labels))
      .AddUnlessEmpty("annotations", api::JsonStrings(ToMap(pod.annotations)))
      .Dump();
}

std::string Containers(const FuturePod& pod) {
  const api::Container& sized = pod.shape.containers[pod.main];
  Members main(pod.main_template);
  main.SetText("name", sized.name);
  main.SetText("image", sized.image.empty() ? "apache/spark" : sized.image);
  main.Set("resources", JsonObject()
                            .AddUnlessEmpty("requests", api::ToJson(sized.requests))
                            .AddUnlessEmpty("limits", api::ToJson(sized.limits))
                            .AddUnlessEmpty("claims", sized.claims)
                            .Dump());
  const std::vector<Json> given = pod.from.json["spec"]["containers"].Items();
  return api::JsonArray(pod.shape.containers, [&](const api::Container& container) {
    const auto other =
        std::ranges::find(given, container.name, [](Json json) { return json["name"].Text(); });
    return &container == &sized || other == given.end() ? main.Dump() : other->Dump();
  });
}

// A StatefulSet gives its pods one volume for each claim template.
std::string WorkerVolumes(Json spec, const FuturePod& pod) {
  std::map<std::string_view, std::string> volumes;
  for (const Json volume : pod.from.json["spec"]["volumes"].Items()) {
    volumes[volume["name"].Text()] = volume.Dump();
  }
  for (const Json claim : spec["workerSpec"]["statefulSetSpec"]["volumeClaimTemplates"].Items()) {
    const std::string_view name = claim["metadata"]["name"].Text();
    volumes[name] =
        JsonObject()
            .AddText("name", name)
            .Add("persistentVolumeClaim", JsonObject().AddText("claimName", name).Dump())
            .Dump();
  }
  return api::JsonArray(volumes, [](const auto& volume) { return volume.second; });
}

}  // namespace

std::string ProbeJson(Json object, api::JobKind kind, const Conf& conf, const FuturePod& pod) {
  const auto text = [&](std::string_view key) { return conf.Text(key).value_or(""); };
  Members spec(pod.from.json["spec"]);
  spec.Set("containers", Containers(pod));
  if (!pod.shape.node_selector.empty())
    spec.Set("nodeSelector", api::JsonStrings(pod.shape.node_selector));
  spec.SetText("schedulerName", text("spark.kubernetes.scheduler.name"));
  if (kind == api::JobKind::kCluster) {
    spec.Set("volumes", WorkerVolumes(object["spec"], pod));
  } else {
    spec.SetText("schedulerName", text("spark.kubernetes.executor.scheduler.name"));
    const bool restarts = text("spark.kubernetes.allocation.pods.allocator") == "statefulset" ||
                          text("spark.kubernetes.allocation.pods.allocator") == "deployment";
    spec.SetText("restartPolicy", restarts ? "Always" : "Never");
    if (!spec.Has("serviceAccount") && !spec.Has("serviceAccountName")) {
      spec.SetText("serviceAccountName",
                   text("spark.kubernetes.authenticate.driver.serviceAccountName"));
      spec.SetText("serviceAccountName",
                   text("spark.kubernetes.authenticate.executor.serviceAccountName"));
    }
  }
  return JsonObject()
      .AddText("apiVersion", "v1")
      .AddText("kind", "Pod")
      .Add("metadata", Metadata(object, kind, conf, pod))
      .Add("spec", spec.Dump())
      .Dump();
}

}  // namespace spark
