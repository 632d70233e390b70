#include "webhook/json_patch.h"

#include <fmt/format.h>

#include "api/strings.h"

namespace webhook {
namespace {

using Type = api::Json::Type;

void Descend(std::string& pointer, api::Json& value, std::string_view step) {
  pointer += '/';
  for (const char letter : step) {
    if (letter == '~') {
      pointer += "~0";
    } else if (letter == '/') {
      pointer += "~1";
    } else {
      pointer += letter;
    }
  }
  const auto index = api::ParseCount<std::size_t>(step);
  value = value.type() == Type::kArray && index ? value.At(*index) : value[step];
}

}  // namespace

JsonPatch::Place JsonPatch::Reach(const Path& path) {
  Place place{.value = object_};
  for (const std::string_view step : path) {
    const bool is_parent =
        place.value.type() == Type::kObject ||
        (place.value.type() == Type::kArray && api::ParseCount<std::size_t>(step));
    if (!is_parent && created_.insert(place.pointer).second) Emit("add", place.pointer, "{}");
    Descend(place.pointer, place.value, step);
  }
  return place;
}

void JsonPatch::Set(const Path& path, std::string_view json) {
  const Place place = Reach(path);
  if (!place.value) {
    Emit("add", place.pointer, json);
  } else if (place.value.Dump() != json) {
    Emit("replace", place.pointer, json);
  }
}

void JsonPatch::Append(const Path& array, std::string_view json) {
  const Place place = Reach(array);
  if (place.value.type() != Type::kArray && created_.insert(place.pointer).second) {
    Emit("add", place.pointer, "[]");
  }
  Emit("add", place.pointer + "/-", json);
}

void JsonPatch::Remove(const Path& path) {
  Place place{.value = object_};
  for (const std::string_view step : path) Descend(place.pointer, place.value, step);
  if (place.value) Emit("remove", place.pointer, {});
}

void JsonPatch::Emit(std::string_view operation, std::string_view pointer, std::string_view json) {
  fmt::format_to(std::back_inserter(operations_), R"({}{{"op":"{}","path":{}{}{}}})",
                 operations_.empty() ? "" : ",", operation, api::Quote(pointer),
                 json.empty() ? "" : R"(,"value":)", json);
}

}  // namespace webhook
