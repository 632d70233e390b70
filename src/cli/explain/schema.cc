#include "cli/explain/schema.h"

#include <fmt/format.h>

#include <algorithm>

#include "spark/near_miss.h"
#include "spark/pod_template.h"

namespace explain {
namespace {

enum class Want : std::uint8_t { kString, kInteger, kQuantity, kList, kMap };

struct Schema {
  std::string_view name;  // In its parent; "*" for every member or item.
  Want want = Want::kString;
  std::vector<Schema> fields;
  bool complete = false;  // Whether `fields` are all there are.
  bool required = false;
};

Schema Map(std::string_view name, std::vector<Schema> fields = {}) {
  return {name, Want::kMap, std::move(fields)};
}
Schema Struct(std::string_view name, std::vector<Schema> fields) {
  return {name, Want::kMap, std::move(fields), true};
}
Schema List(std::string_view name, std::vector<Schema> items = {}) {
  return {name, Want::kList, std::move(items)};
}
Schema Strings(std::string_view name) { return Map(name, {{"*"}}); }
Schema Integer(std::string_view name) { return {name, Want::kInteger}; }

Schema Required(Schema schema) {
  schema.required = true;
  return schema;
}

Schema PodTemplate(std::string_view name) {
  const Schema quantity{"*", Want::kQuantity};
  const Schema resources =
      Struct("resources", {Map("requests", {quantity}), Map("limits", {quantity}), List("claims")});
  const Schema container = Map("*", {{"name"},
                                     {"image"},
                                     {"restartPolicy"},
                                     resources,
                                     List("env", {Map("*", {{"name"}, {"value"}})}),
                                     List("command", {{"*"}}),
                                     List("args", {{"*"}})});
  return Map(name, {Map("metadata", {Strings("labels"), Strings("annotations")}),
                    Map("spec", {List("containers", {container}),
                                 List("initContainers", {container}),
                                 resources,
                                 Strings("nodeSelector"),
                                 List("tolerations", {Map("*", {{"value"}})}),
                                 {"priorityClassName"}})});
}

Schema Object(std::vector<Schema> spec) {
  spec.insert(spec.end(),
              {Strings("sparkConf"),
               Required(Struct("runtimeVersions",
                               {Required({"sparkVersion"}), {"scalaVersion"}, {"jdkVersion"}}))});
  return Struct(
      "", {{"apiVersion"},
           {"kind"},
           Required(Map("metadata",
                        {{"name"}, {"namespace"}, Strings("labels"), Strings("annotations")})),
           Required(Struct("spec", std::move(spec))),
           Map("status")});
}

Schema Application() {
  return Object({{"mainClass"},
                 {"jars"},
                 {"pyFiles"},
                 {"sparkRFiles"},
                 {"files"},
                 {"proxyUser"},
                 {"deploymentMode"},
                 List("driverArgs", {{"*"}}),
                 List("configMapSpecs"),
                 List("driverServiceIngressList"),
                 List("driverHttpRouteList"),
                 List("driverGrpcRouteList"),
                 Struct("driverSpec", {PodTemplate("podTemplateSpec")}),
                 Struct("executorSpec", {PodTemplate("podTemplateSpec")}),
                 Map("applicationTolerations",
                     {Struct("instanceConfig", {Integer("initExecutors"), Integer("minExecutors"),
                                                Integer("maxExecutors")}),
                      Map("restartConfig", {{"restartPolicy"}, Integer("maxRestartAttempts")})})});
}

Schema Cluster() {
  const Schema set = Map("statefulSetSpec", {PodTemplate("template")});
  std::vector<Schema> master = {set, Map("statefulSetMetadata"), Map("serviceSpec"),
                                Map("serviceMetadata")};
  std::vector<Schema> worker = master;
  worker.push_back(Map("horizontalPodAutoscalerSpec"));
  return Object({Struct("masterSpec", master), Struct("workerSpec", worker),
                 Struct("clusterTolerations",
                        {Struct("instanceConfig", {Integer("initWorkers"), Integer("minWorkers"),
                                                   Integer("maxWorkers")})})});
}

bool Satisfies(Type type, Want want) {
  switch (want) {
    case Want::kString:
      return type == Type::kString;
    case Want::kInteger:
      return type == Type::kInteger;
    case Want::kQuantity:
      return type == Type::kString || type == Type::kInteger;
    case Want::kList:
      return type == Type::kList;
    case Want::kMap:
      break;
  }
  return type == Type::kMap;
}

class Checker {
 public:
  Checker(const Tree& tree, std::string_view file, spark::Findings& findings)
      : tree_(tree), file_(file), findings_(findings) {}

  void Check(NodeId node, const Schema& schema, const std::string& path) {
    if (tree_.type(node) == Type::kNull) {
      if (schema.name == "*")
        findings_.Warn(At(node, fmt::format("{} has no value, so it is dropped", path)));
    } else if (!Satisfies(tree_.type(node), schema.want)) {
      RefuseType(node, schema.want, path);
    } else if (schema.want == Want::kMap) {
      CheckMembers(node, schema, path);
    } else if (schema.want == Want::kList && !schema.fields.empty()) {
      std::size_t index = 0;
      for (const NodeId item : tree_.Children(node))
        Check(item, schema.fields[0], fmt::format("{}[{}]", path, index++));
    }
  }

  void Refuse(NodeId node, std::string_view path, std::string_view fault, std::string_view fix) {
    findings_.Refuse(
        path, At(node, fmt::format("{} {}, so the API server would refuse the object; {}", path,
                                   fault, fix)));
  }

  std::set<NodeId> TakeUnquoted() { return std::move(unquoted_); }

 private:
  [[nodiscard]] std::string At(NodeId node, std::string_view text) const {
    return fmt::format("{}:{}: {}", file_, tree_.line(node), text);
  }

  // The value is left out: in sparkConf and env it may be a secret.
  void RefuseType(NodeId node, Want want, const std::string& path) {
    const Type type = tree_.type(node);
    const bool scalar = type != Type::kList && type != Type::kMap;
    if (scalar && (want == Want::kString || want == Want::kQuantity)) {
      unquoted_.insert(node);
      Refuse(node, path,
             type == Type::kBool ? "is a boolean and not a string" : "is a number and not a string",
             "put the value in quotes");
      return;
    }
    Refuse(node, path, "has the wrong type",
           want == Want::kInteger ? "write a whole number without quotes"
           : want == Want::kList  ? "write a list"
           : want == Want::kMap   ? "write a map, and check the indentation"
                                  : "write one value, in quotes");
  }

  void CheckMembers(NodeId map, const Schema& schema, const std::string& path) {
    const auto path_of = [&](std::string_view key) {
      return fmt::format("{}{}{}", path, path.empty() ? "" : ".", spark::OneLine(key));
    };
    const auto members = tree_.Children(map);
    for (std::size_t index = 0; index < members.size() && !schema.fields.empty(); index += 2) {
      const std::string_view key = tree_.Text(members[index]);
      if (schema.fields[0].name == "*") {
        Check(members[index + 1], schema.fields[0],
              fmt::format("{}[{}]", path, spark::OneLine(key)));
      } else if (const auto field = std::ranges::find(schema.fields, key, &Schema::name);
                 field != schema.fields.end()) {
        Check(members[index + 1], *field, path_of(key));
      } else {
        ReportUnknown(members[index], schema, path_of(key));
      }
    }
    for (const Schema& field : schema.fields) {
      if (field.required && tree_.type(tree_.Member(map, field.name)) == Type::kNull) {
        Refuse(map, path_of(field.name), "is missing", "add it");
      }
    }
  }

  void ReportUnknown(NodeId key, const Schema& parent, const std::string& path) {
    const auto meant = std::ranges::find_if(parent.fields, [&](const Schema& field) {
      return spark::Resembles(tree_.Text(key), field.name);
    });
    if (meant != parent.fields.end()) {
      Refuse(key, path, "is no field", fmt::format("did you mean {}?", meant->name));
    } else if (parent.complete) {
      // A later operator may know it.
      findings_.Warn(At(key, fmt::format("{} is not counted: operator 1.0.0 has no such field, and "
                                         "kubectl refuses unknown ones",
                                         path)));
    }
  }

  const Tree& tree_;
  std::string_view file_;
  spark::Findings& findings_;
  std::set<NodeId> unquoted_;
};

}  // namespace

std::set<NodeId> CheckSchema(const Tree& tree, NodeId object, api::JobKind kind,
                             std::string_view file, spark::Findings& findings) {
  static const Schema kApplication = Application();
  static const Schema kCluster = Cluster();
  Checker checker(tree, file, findings);
  checker.Check(object, kind == api::JobKind::kApplication ? kApplication : kCluster, "");

  const NodeId version = tree.Member(object, "apiVersion");
  if (tree.Text(version) != "spark.apache.org/v1" &&
      tree.Text(version) != "spark.apache.org/v1beta1") {
    checker.Refuse(version, "apiVersion",
                   fmt::format("is {}, which is not served", spark::Shown(tree.Text(version))),
                   "write spark.apache.org/v1");
  }
  const NodeId metadata = tree.Member(object, "metadata");
  const NodeId name = tree.Member(metadata, "name");
  const bool generated =
      tree.Text(name).empty() && !tree.Text(tree.Member(metadata, "generateName")).empty();
  if (metadata != Tree::kMissing && !generated && !spark::IsDnsSubdomain(tree.Text(name))) {
    checker.Refuse(name == Tree::kMissing ? metadata : name, "metadata.name",
                   fmt::format("is {}", spark::Shown(tree.Text(name))),
                   "use lower-case letters, digits, dashes and dots");
  }
  return checker.TakeUnquoted();
}

}  // namespace explain
