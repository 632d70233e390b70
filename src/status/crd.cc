#include "status/crd.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "api/json_object.h"
#include "status/fields.h"

namespace status {
namespace {

// Ends the description of all that we add, so that it can be told from the operator's own.
constexpr std::string_view kSignature = "Written by spark-kueue.";

struct Addition {
  std::string_view field;
  std::string_view schema;
  std::string_view meaning;
  std::string_view column;
};

// The map is atomic so that managedFields does not list every executor a second time.
constexpr std::array<Addition, 4> kAdditions{{
    {kActiveField, R"("type":"integer")", "Executor pods that are Pending or Running.", "Active"},
    {kReadyField, R"("type":"integer")",
     "Executor pods that are Running, Ready and not being deleted.", "Ready"},
    {kMaxIdField, R"("type":"integer")", "The highest executor id of this attempt.", ""},
    {kStateField,
     R"("type":"object","additionalProperties":{"type":"string"},"x-kubernetes-map-type":"atomic")",
     "The state of each executor, by pod name.", ""},
}};

class CrdPatch {
 public:
  explicit CrdPatch(api::Json crd) : version_(crd["metadata"]["resourceVersion"].String()) {}

  void Add(std::string_view path, std::string_view json) {
    operations_ += fmt::format(R"(,{{"op":"add","path":"{}","value":{}}})", path, json);
  }
  void Remove(std::string_view path) {
    operations_ += fmt::format(R"(,{{"op":"remove","path":"{}"}})", path);
  }

  // Paths hold positions, so the patch must not meet another version of the object.
  [[nodiscard]] std::optional<std::string> Dump() const {
    if (operations_.empty()) return std::nullopt;
    return fmt::format(R"([{{"op":"test","path":"/metadata/resourceVersion","value":{}}}{}])",
                       api::Quote(version_), operations_);
  }

 private:
  std::string version_;
  std::string operations_;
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
  if (!fields) patch.Add(FieldsPath(position), "{}");
  // The API server shows the age only while there is no list of columns.
  if (!columns) {
    patch.Add(ColumnsPath(position),
              R"([{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}])");
  }
  for (const Addition& addition : kAdditions) {
    const std::string description = api::Quote(fmt::format("{} {}", addition.meaning, kSignature));
    if (!fields[addition.field]) {
      patch.Add(fmt::format("{}/{}", FieldsPath(position), addition.field),
                fmt::format(R"({{{},"description":{}}})", addition.schema, description));
    }
    const std::string source = fmt::format(".status.{}", addition.field);
    const bool shown = std::ranges::any_of(
        columns.Items(), [&](api::Json column) { return column["jsonPath"].Text() == source; });
    if (addition.column.empty() || shown) continue;
    patch.Add(ColumnsPath(position) + "/-", api::JsonObject()
                                                .AddText("name", addition.column)
                                                .AddText("type", "integer")
                                                .AddText("jsonPath", source)
                                                .Add("description", description)
                                                .Dump());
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

std::string CrdName(api::JobKind kind) {
  return kind == api::JobKind::kApplication ? "sparkapplications.spark.apache.org"
                                            : "sparkclusters.spark.apache.org";
}

Crd DecodeCrd(api::Json object) {
  Crd crd{.meta = api::DecodeMeta(object)};
  CrdPatch patch(object);
  const std::vector<api::Json> versions = object["spec"]["versions"].Items();
  for (std::size_t position = 0; position < versions.size(); ++position) {
    const api::Json version = versions[position];
    if (version["name"].Text() == "v1") {
      crd.has_suspend = static_cast<bool>(Schema(version, "spec")["properties"]["suspend"]);
      crd.keeps_fields = KeepsFields(version);
    }
    if (version["served"].IsTrue() && Schema(version, "status")) {
      AddMissing(version, position, patch);
    }
  }
  if (crd.meta.name == CrdName(api::JobKind::kApplication)) crd.repair = patch.Dump();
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
