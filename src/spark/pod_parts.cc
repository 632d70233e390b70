#include "spark/pod_parts.h"

#include <fmt/format.h>

#include <functional>
#include <set>

#include "spark/volumes.h"

namespace spark {
namespace {

using api::Json;

// Wherever the path's last step but one exists, the last must be set. "[]" is each item of a list.
constexpr std::string_view kNeededInContainer[] = {
    "volumeMounts.[].name",
    "volumeMounts.[].mountPath",
    "ports.[].containerPort",
    "env.[].name",
    "env.[].valueFrom.secretKeyRef.name",
    "env.[].valueFrom.secretKeyRef.key",
    "env.[].valueFrom.configMapKeyRef.name",
    "env.[].valueFrom.configMapKeyRef.key",
    "env.[].valueFrom.fieldRef.fieldPath",
    "envFrom.[].secretRef.name",
    "envFrom.[].configMapRef.name",
};
constexpr std::string_view kNeededInPod[] = {
    "volumes.[].name",
    "volumes.[].configMap.name",
    "volumes.[].secret.secretName",
    "volumes.[].persistentVolumeClaim.claimName",
    "volumes.[].hostPath.path",
    "volumes.[].nfs.server",
    "volumes.[].nfs.path",
    "volumes.[].csi.driver",
};

void Require(Json value, std::string_view steps, const std::string& path, Findings& findings) {
  const std::size_t dot = steps.find('.');
  const std::string_view step = steps.substr(0, dot);
  if (dot == std::string_view::npos) {
    const Json member = value[step];
    if (member && (member.type() != Json::Type::kString || !member.Text().empty())) return;
    const std::string field = fmt::format("{}.{}", path, step);
    findings.Refuse(field, field + " is not set, but Kubernetes refuses a pod without it; set it");
  } else if (step == "[]") {
    std::size_t index = 0;
    for (const Json item : value.Items())
      Require(item, steps.substr(dot + 1), fmt::format("{}[{}]", path, index++), findings);
  } else if (value[step]) {
    Require(value[step], steps.substr(dot + 1), fmt::format("{}.{}", path, step), findings);
  }
}

void ForEachContainer(const FuturePod& pod,
                      const std::function<void(Json, const std::string& path)>& use) {
  for (const bool init : {false, true}) {
    for (const Json container :
         pod.from.json["spec"][init ? "initContainers" : "containers"].Items())
      use(container, pod.from.ContainerPath(container["name"].Text(), init));
  }
}

// Calls `use` for each mount of a volume that the template lacks.
void ForEachLooseMount(const FuturePod& pod,
                       const std::function<void(std::string_view, const std::string& path)>& use) {
  std::set<std::string_view> own{""};  // A mount with no name is a fault of its own.
  for (const Json volume : pod.from.json["spec"]["volumes"].Items())
    own.insert(volume["name"].Text());
  ForEachContainer(pod, [&](Json container, const std::string& path) {
    std::size_t index = 0;
    for (const Json mount : container["volumeMounts"].Items()) {
      if (!own.contains(mount["name"].Text()))
        use(mount["name"].Text(), fmt::format("{}.volumeMounts[{}].name", path, index));
      ++index;
    }
  });
}

bool IsAdded(const FuturePod& pod, std::string_view volume) {
  return pod.added_volumes.contains(volume) || IsSparksOwnVolume(volume);
}

}  // namespace

void CheckPodParts(const FuturePod& pod, Findings& findings) {
  for (const std::string_view steps : kNeededInPod)
    Require(pod.from.json["spec"], steps, pod.from.path + ".spec", findings);
  const bool knows_main = pod.main_template || pod.from.json["spec"]["containers"].Size() == 0;
  ForEachContainer(pod, [&](Json container, const std::string& path) {
    for (const std::string_view steps : kNeededInContainer)
      Require(container, steps, path, findings);
    // Spark's own container gets its image from sparkConf.
    if (!knows_main || container["name"].Text() == pod.main_template["name"].Text()) return;
    Require(container, "image", path, findings);
    if (const std::string_view image = container["image"].Text(); image.contains("{{")) {
      findings.Refuse(path + ".image",
                      fmt::format("{}.image is {}, but nothing fills in a placeholder in a "
                                  "template; write the image itself",
                                  path, Shown(image)));
    }
  });
  if (pod.has_plugins) return;
  ForEachLooseMount(pod, [&](std::string_view name, const std::string& field) {
    if (IsAdded(pod, name)) return;
    findings.Refuse(field, fmt::format("{} is {}, but the pod has no such volume; add it to "
                                       "{}.spec.volumes, or remove the mount",
                                       field, Shown(name), pod.from.path));
  });
}

std::vector<std::string_view> MountsOfAddedVolumes(const FuturePod& pod) {
  std::set<std::string_view> names;
  ForEachLooseMount(pod, [&](std::string_view name, const std::string& /*field*/) {
    if (pod.has_plugins || IsAdded(pod, name)) names.insert(name);
  });
  return {names.begin(), names.end()};
}

}  // namespace spark
