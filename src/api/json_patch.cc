#include "api/json_patch.h"

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <utility>

#include "api/strings.h"

namespace api {
namespace {

using Type = api::Json::Type;

constexpr std::size_t kUsualPointer = 96;

void Descend(std::string& pointer, api::Json& value, std::string_view step) {
  pointer += '/';
  for (std::string_view rest = step; !rest.empty();) {
    const std::size_t plain = std::min({rest.find('~'), rest.find('/'), rest.size()});
    pointer += rest.substr(0, plain);
    if (plain == rest.size()) break;
    pointer += rest[plain] == '~' ? "~0" : "~1";
    rest.remove_prefix(plain + 1);
  }
  const auto index = api::ParseCount<std::size_t>(step);
  value = value.type() == Type::kArray && index ? value.At(*index) : value[step];
}

}  // namespace

JsonPatch::Place JsonPatch::Reach(const Path& path) {
  Place place{.value = object_};
  place.pointer.reserve(kUsualPointer);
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
  Place place = Reach(path);
  if (!place.value) {
    Emit("add", std::move(place.pointer), json);
  } else if (place.value.Dump() != json) {
    Emit("replace", std::move(place.pointer), json);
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

void JsonPatch::Emit(const char* op, std::string pointer, std::string_view json) {
  operations_.push_back({.op = op, .pointer = std::move(pointer), .json = std::string(json)});
}

std::string JsonPatch::ToJson() const {
  rapidjson::StringBuffer buffer(nullptr, operations_.size() * 2 * kUsualPointer);
  rapidjson::Writer out(buffer);
  out.StartArray();
  for (const auto& [op, pointer, json] : operations_) {
    out.StartObject();
    out.Key("op");
    out.String(op);
    out.Key("path");
    out.String(pointer.data(), static_cast<rapidjson::SizeType>(pointer.size()));
    if (!json.empty()) {
      out.Key("value");
      out.RawValue(json.data(), json.size(), rapidjson::kObjectType);
    }
    out.EndObject();
  }
  out.EndArray();
  return {buffer.GetString(), buffer.GetSize()};
}

}  // namespace api
