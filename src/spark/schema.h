// The shape that a CRD gives to a field. The API server enforces it before any webhook sees the
// object, so only `explain` checks it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace spark {

struct Schema {
  enum class Type : std::uint8_t { kString, kInteger, kBoolean, kQuantity, kList, kMap };

  std::string_view name;  // In its parent; "*" for every member or item.
  Type type = Type::kString;
  std::vector<Schema> fields;
  bool complete = false;  // Whether `fields` are all there are.
  bool required = false;
  std::vector<std::string_view> values;  // If any, the only ones allowed.
};

namespace schema {

Schema Map(std::string_view name, std::vector<Schema> fields = {});
// A map that has no other fields.
Schema Struct(std::string_view name, std::vector<Schema> fields);
Schema List(std::string_view name, std::vector<Schema> items = {});
Schema Strings(std::string_view name);
Schema Integer(std::string_view name);
Schema Enum(std::string_view name, std::vector<std::string_view> values);
Schema Required(Schema schema);

// Kubernetes' PodTemplateSpec, down to its containers, mounts and volumes.
Schema PodTemplateSpec(std::string_view name);

}  // namespace schema
}  // namespace spark
