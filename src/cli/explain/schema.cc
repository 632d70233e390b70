#include "cli/explain/schema.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "jobs/apache_application/integration.h"
#include "jobs/apache_application/kubeflow_fields.h"
#include "spark/near_miss.h"
#include "spark/pod_template.h"

namespace explain {
namespace {

using spark::Schema;
using yaml::NodeId;
using yaml::Tree;
using yaml::Type;
using Want = Schema::Type;

// The way down to the nearest field called `name`, such as ".resources.limits".
std::optional<std::string> FindBelow(const Schema& schema, std::string_view name) {
  std::optional<std::string> best;
  for (const Schema& field : schema.fields) {
    std::string step = field.name == "*" ? "[]" : fmt::format(".{}", field.name);
    if (field.name == name) return step;
    const auto rest = FindBelow(field, name);
    if (rest && (!best || step.size() + rest->size() < best->size())) best = step + *rest;
  }
  return best;
}

bool Satisfies(Type type, Want want) {
  switch (want) {
    case Want::kString:
      return type == Type::kString;
    case Want::kInteger:
      return type == Type::kInteger;
    case Want::kBoolean:
      return type == Type::kBool;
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
  Checker(const Tree& tree, const api::JobKind& kind, std::string_view file,
          spark::Findings& findings)
      : tree_(tree),
        left_to_plan_(&kind == &apache_application::kKind),
        file_(file),
        findings_(findings) {}

  void Check(NodeId node, const Schema& schema, const std::string& path) {
    if (tree_.type(node) == Type::kNull) {
      if (schema.name == "*")
        findings_.Warn(At(node, fmt::format("{} has no value, so it is dropped", path)));
    } else if (!Satisfies(tree_.type(node), schema.type)) {
      RefuseType(node, schema.type, path);
    } else if (schema.type == Want::kMap) {
      around_.emplace_back(&schema, path);
      CheckMembers(node, schema, path);
      around_.pop_back();
    } else if (!schema.values.empty() && !std::ranges::contains(schema.values, tree_.Text(node))) {
      Refuse(node, path, fmt::format("is {}", spark::Shown(tree_.Text(node))),
             fmt::format("write one of {}", fmt::join(schema.values, ", ")));
    } else if (schema.type == Want::kList && !schema.fields.empty()) {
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
           want == Want::kInteger   ? "write a whole number without quotes"
           : want == Want::kBoolean ? "write true or false without quotes"
           : want == Want::kList    ? "write a list"
           : want == Want::kMap     ? "write a map, and check the indentation"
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
      } else if (!(left_to_plan_ && path == "spec" && apache_application::IsKubeflowField(key))) {
        ReportUnknown(members[index], schema, path_of(key));
      }
    }
    for (const Schema& field : schema.fields) {
      if (field.required && tree_.type(tree_.Member(map, field.name)) == Type::kNull) {
        Refuse(map, path_of(field.name), "is missing", "add it");
      }
    }
  }

  // Where `key` belongs, looking below the map that has it and then below each map around that.
  [[nodiscard]] std::optional<std::string> RightPlace(std::string_view key) const {
    std::string_view wanted = key;
    if (key.starts_with("spark.")) wanted = "sparkConf";
    if (key == "cpu" || key == "memory" || key.ends_with("/gpu")) wanted = "limits";
    for (const auto& [schema, path] : std::views::reverse(around_)) {
      const auto way = FindBelow(*schema, wanted);
      if (!way) continue;
      const std::string place = path.empty() ? way->substr(1) : path + *way;
      return wanted == key ? place : fmt::format("{}[{}]", place, spark::OneLine(key));
    }
    return std::nullopt;
  }

  void ReportUnknown(NodeId key, const Schema& parent, const std::string& path) {
    const auto meant = std::ranges::find_if(parent.fields, [&](const Schema& field) {
      return spark::Resembles(tree_.Text(key), field.name);
    });
    if (meant != parent.fields.end()) {
      Refuse(key, path, "is no field", fmt::format("did you mean {}?", meant->name));
    } else if (!parent.complete) {
      return;
    } else if (const auto place = RightPlace(tree_.Text(key))) {
      Refuse(key, path, "is in the wrong place", fmt::format("move it to {}", *place));
    } else if (path.contains(".volumes[")) {
      Refuse(key, path, "is no field of a volume", "use a type such as emptyDir or configMap");
    } else {
      // A later operator may know it.
      findings_.Warn(At(key, fmt::format("{} is not counted: we know no such field, and "
                                         "kubectl refuses unknown ones",
                                         path)));
    }
  }

  const Tree& tree_;
  bool left_to_plan_;  // Kubeflow's fields are.
  std::string_view file_;
  spark::Findings& findings_;
  std::set<NodeId> unquoted_;
  std::vector<std::pair<const Schema*, std::string>> around_;  // The open maps, with their paths.
};

}  // namespace

std::set<NodeId> CheckSchema(const Tree& tree, NodeId object, const api::JobKind& kind,
                             const Schema& schema, std::string_view file,
                             spark::Findings& findings) {
  Checker checker(tree, kind, file, findings);
  checker.Check(object, schema, "");

  const NodeId version = tree.Member(object, "apiVersion");
  const bool older = kind.api_path == apache::kApiPath &&
                     tree.Text(version) == fmt::format("{}/v1beta1", kind.Group());
  if (tree.Text(version) != kind.ApiVersion() && !older) {
    checker.Refuse(version, "apiVersion",
                   fmt::format("is {}, which is not served", spark::Shown(tree.Text(version))),
                   fmt::format("write {}", kind.ApiVersion()));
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
