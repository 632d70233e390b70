// Writing JSON with nlohmann. It is slow to compile: include this only from source files.
#pragma once

#include <nlohmann/json.hpp>  // IWYU pragma: export
#include <string>

namespace api {

// Compact text. Invalid UTF-8, on which a plain dump() throws, becomes U+FFFD.
template <typename NlohmannJson>
std::string Dump(const NlohmannJson& value) {
  return value.dump(-1, ' ', false, NlohmannJson::error_handler_t::replace);
}

}  // namespace api
