// Writing JSON with nlohmann. It is slow to compile: include this only from source files.
#pragma once

#include <nlohmann/json.hpp>  // IWYU pragma: export
#include <string>
#include <string_view>

namespace api {

// Keeps members in the order in which they were set, which stored digests depend on.
using JsonValue = nlohmann::ordered_json;

// Defined once, since the parser and the serializer are most of what the library costs to compile.

// Compact text. Invalid UTF-8, on which a plain dump() throws, becomes U+FFFD.
template <typename NlohmannJson = JsonValue>
std::string Dump(const NlohmannJson& value);

// Null for text that is not JSON.
JsonValue ToValue(std::string_view json);

}  // namespace api
