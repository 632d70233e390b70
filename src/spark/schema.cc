#include "spark/schema.h"

#include <ranges>
#include <utility>

namespace spark::schema {
namespace {

using Type = Schema::Type;

Schema Items(std::string_view name, std::vector<Schema> fields) {
  return List(name, {Struct("*", std::move(fields))});
}

Schema Resources() {
  const Schema quantity{"*", Type::kQuantity};
  return Struct("resources",
                {Map("requests", {quantity}), Map("limits", {quantity}), List("claims")});
}

std::vector<Schema> Container() {
  const std::vector<Schema> reference = {{"name"}, {"key"}, {"optional", Type::kBoolean}};
  const Schema source = Struct(
      "valueFrom", With({Struct("secretKeyRef", reference), Struct("configMapKeyRef", reference)},
                        {{Type::kMap, "fieldRef resourceFieldRef fileKeyRef"}}));
  return With(
      {Resources(), List("command", {{"*"}}), List("args", {{"*"}}),
       Items("env", {{"name"}, {"value"}, source}),
       Items("envFrom", {{"prefix"}, Map("secretRef"), Map("configMapRef")}),
       Items("ports", With({}, {{Type::kInteger, "containerPort hostPort"},
                                {Type::kString, "name protocol hostIP"}})),
       Items("volumeMounts",
             With({{"readOnly", Type::kBoolean}},
                  {{Type::kString,
                    "name mountPath subPath subPathExpr mountPropagation recursiveReadOnly"}}))},
      {{Type::kString,
        "name image imagePullPolicy restartPolicy workingDir terminationMessagePath "
        "terminationMessagePolicy"},
       {Type::kBoolean, "stdin stdinOnce tty"},
       {Type::kMap, "lifecycle livenessProbe readinessProbe startupProbe securityContext"},
       {Type::kList, "resizePolicy restartPolicyRules volumeDevices"}});
}

std::vector<Schema> Volume() {
  const auto files = [](std::string_view type, std::string_view name) {
    return Struct(type,
                  {{name}, Integer("defaultMode"), List("items"), {"optional", Type::kBoolean}});
  };
  return With({{"name"},
               files("configMap", "name"),
               files("secret", "secretName"),
               Struct("emptyDir", {{"medium"}, {"sizeLimit", Type::kQuantity}}),
               Struct("hostPath", {{"path"}, {"type"}}),
               Struct("persistentVolumeClaim", {{"claimName"}, {"readOnly", Type::kBoolean}})},
              {{Type::kMap,
                "awsElasticBlockStore azureDisk azureFile cephfs cinder csi downwardAPI ephemeral "
                "fc flexVolume flocker gcePersistentDisk gitRepo glusterfs image iscsi nfs "
                "photonPersistentDisk portworxVolume projected quobyte rbd scaleIO storageos "
                "vsphereVolume"}});
}

std::vector<Schema> PodSpec() {
  return With(
      {Containers("containers"), Containers("initContainers"), Items("volumes", Volume()),
       Resources(), Strings("nodeSelector"), Items("imagePullSecrets", {{"name"}}),
       Items("tolerations",
             With({Integer("tolerationSeconds")}, {{Type::kString, "key operator value effect"}}))},
      {{Type::kString,
        "dnsPolicy hostname hostnameOverride nodeName preemptionPolicy priorityClassName "
        "restartPolicy runtimeClassName schedulerName serviceAccount serviceAccountName subdomain"},
       {Type::kInteger, "activeDeadlineSeconds priority terminationGracePeriodSeconds"},
       {Type::kBoolean,
        "automountServiceAccountToken enableServiceLinks hostIPC hostNetwork hostPID hostUsers "
        "setHostnameAsFQDN shareProcessNamespace"},
       {Type::kMap, "affinity dnsConfig os overhead schedulingGroup securityContext"},
       {Type::kList,
        "ephemeralContainers hostAliases readinessGates resourceClaims schedulingGates "
        "topologySpreadConstraints"}});
}

}  // namespace

Schema Map(std::string_view name, std::vector<Schema> fields) {
  return {name, Type::kMap, std::move(fields)};
}
Schema Struct(std::string_view name, std::vector<Schema> fields) {
  return {name, Type::kMap, std::move(fields), true};
}
Schema List(std::string_view name, std::vector<Schema> items) {
  return {name, Type::kList, std::move(items)};
}
Schema Strings(std::string_view name) { return Map(name, {{"*"}}); }
Schema Integer(std::string_view name) { return {name, Type::kInteger}; }
Schema Enum(std::string_view name, std::vector<std::string_view> values) {
  return {.name = name, .values = std::move(values)};
}

Schema Required(Schema schema) {
  schema.required = true;
  return schema;
}

std::vector<Schema> With(std::vector<Schema> fields, std::initializer_list<Names> plain) {
  for (const auto& [type, names] : plain) {
    for (const auto name : std::views::split(names, ' '))
      fields.push_back({std::string_view(name), type});
  }
  return fields;
}

Schema Object(Schema spec) {
  const Schema metadata =
      Map("metadata", {{"name"}, {"namespace"}, Strings("labels"), Strings("annotations")});
  return Struct("", {{"apiVersion"}, {"kind"}, Required(metadata), std::move(spec), Map("status")});
}

Schema Containers(std::string_view name) { return Items(name, Container()); }

Schema PodTemplateSpec(std::string_view name) {
  return Struct(name, {Map("metadata", {Strings("labels"), Strings("annotations")}),
                       Struct("spec", PodSpec())});
}

}  // namespace spark::schema
