#include "status/crd.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "api/json_writer.h"
#include "status/fields.h"

namespace status {
namespace {

using nlohmann::json;

// Ends the description of all that we add, so that it can be told from the operator's own.
constexpr std::string_view kSignature = "Written by spark-kueue.";

struct Addition {
  std::string_view field;
  std::string_view meaning;
  std::string_view column;
};

constexpr std::array<Addition, 4> kAdditions{{
    {kActiveField, "Executor pods that are Pending or Running.", "Active"},
    {kReadyField, "Executor pods that are Running, Ready and not being deleted.", "Ready"},
    {kMaxIdField, "The highest executor id of this attempt.", ""},
    {kStateField, "The state of each executor, by pod name.", ""},
}};

json FieldSchema(std::string_view field, const std::string& description) {
  if (field != kStateField) return {{"type", "integer"}, {"description", description}};
  return {{"type", "object"},
          {"description", description},
          {"additionalProperties", {{"type", "string"}}},
          // So that managedFields does not list every executor a second time.
          {"x-kubernetes-map-type", "atomic"}};
}

class CrdPatch {
 public:
  // Paths hold positions, so the patch must not meet another version of the object.
  explicit CrdPatch(api::Json crd) {
    operations_.push_back({{"op", "test"},
                           {"path", "/metadata/resourceVersion"},
                           {"value", crd["metadata"]["resourceVersion"].Text()}});
  }

  void Add(std::string_view path, const json& value) {
    operations_.push_back({{"op", "add"}, {"path", path}, {"value", value}});
  }
  void Remove(std::string_view path) { operations_.push_back({{"op", "remove"}, {"path", path}}); }

  [[nodiscard]] std::optional<std::string> Dump() const {
    if (operations_.size() == 1) return std::nullopt;
    return api::Dump(operations_);
  }

 private:
  json operations_ = json::array();
};

api::Json Schema(api::Json version, std::string_view member) {
  return version["schema"]["openAPIV3Schema"]["properties"][member];
}

std::string FieldsPath(std::size_t version) {
  return fmt::format("/spec/versions/{}/schema/openAPIV3Schema/properties/status/properties",
                     version);
}

std::string ColumnsPath(std::size_t version) {
  return fmt::format("/spec/versions/{}/additionalPrinterColumns", version);
}

void AddMissing(api::Json version, std::size_t position, CrdPatch& patch) {
  const api::Json fields = Schema(version, "status")["properties"];
  const api::Json columns = version["additionalPrinterColumns"];
  if (!fields) patch.Add(FieldsPath(position), json::object());
  // The API server shows the age only while there is no list of columns.
  if (!columns) {
    const json age = {
        {"name", "Age"}, {"type", "date"}, {"jsonPath", ".metadata.creationTimestamp"}};
    patch.Add(ColumnsPath(position), json::array({age}));
  }
  for (const Addition& addition : kAdditions) {
    const std::string description = fmt::format("{} {}", addition.meaning, kSignature);
    if (!fields[addition.field]) {
      patch.Add(fmt::format("{}/{}", FieldsPath(position), addition.field),
                FieldSchema(addition.field, description));
    }
    const std::string source = fmt::format(".status.{}", addition.field);
    const bool shown = std::ranges::any_of(
        columns.Items(), [&](api::Json column) { return column["jsonPath"].Text() == source; });
    if (addition.column.empty() || shown) continue;
    patch.Add(ColumnsPath(position) + "/-", {{"name", addition.column},
                                             {"type", "integer"},
                                             {"jsonPath", source},
                                             {"description", description}});
  }
}

bool KeepsFields(api::Json version) {
  const api::Json status = Schema(version, "status");
  const api::Json nearest = status ? status : version["schema"]["openAPIV3Schema"];
  return nearest["x-kubernetes-preserve-unknown-fields"].IsTrue() ||
         std::ranges::all_of(kAdditions, [&](const Addition& addition) {
           return static_cast<bool>(status["properties"][addition.field]);
         });
}

bool IsOurs(api::Json part) { return part["description"].Text().ends_with(kSignature); }

}  // namespace

Crd DecodeCrd(const api::JobKind& kind, api::Json object) {
  Crd crd{.meta = api::DecodeMeta(object)};
  CrdPatch patch(object);
  const std::vector<api::Json> versions = object["spec"]["versions"].Items();
  for (std::size_t position = 0; position < versions.size(); ++position) {
    const api::Json version = versions[position];
    if (kind.api_path.ends_with("/" + version["name"].String())) {
      crd.has_suspend = static_cast<bool>(Schema(version, "spec")["properties"]["suspend"]);
      crd.keeps_fields = KeepsFields(version);
    }
    if (version["served"].IsTrue() && Schema(version, "status")) {
      AddMissing(version, position, patch);
    }
  }
  if (kind.has_executor_status) crd.repair = patch.Dump();
  return crd;
}

std::optional<std::string> RestoringPatch(api::Json crd) {
  CrdPatch patch(crd);
  const std::vector<api::Json> versions = crd["spec"]["versions"].Items();
  for (std::size_t position = 0; position < versions.size(); ++position) {
    for (const Addition& addition : kAdditions) {
      if (IsOurs(Schema(versions[position], "status")["properties"][addition.field])) {
        patch.Remove(fmt::format("{}/{}", FieldsPath(position), addition.field));
      }
    }
    // From the end, so that a removal does not move the next.
    const api::Json columns = versions[position]["additionalPrinterColumns"];
    for (std::size_t column = columns.Size(); column-- > 0;) {
      if (IsOurs(columns.At(column))) {
        patch.Remove(fmt::format("{}/{}", ColumnsPath(position), column));
      }
    }
  }
  return patch.Dump();
}

}  // namespace status
