// The shape that a CRD gives to a field. The API server enforces it before any webhook sees the
// object, so only `explain` checks it.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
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

using Names = std::pair<Schema::Type, std::string_view>;
// `fields`, and plain ones of each type, whose names have spaces between them.
std::vector<Schema> With(std::vector<Schema> fields, std::initializer_list<Names> plain);

// A whole object with this spec.
Schema Object(Schema spec);
Schema Containers(std::string_view name);
// Kubernetes' PodTemplateSpec, down to its containers, mounts and volumes.
Schema PodTemplateSpec(std::string_view name);

}  // namespace schema
}  // namespace spark
