#include "api/json_writer.h"

namespace api {

template <typename NlohmannJson>
std::string Dump(const NlohmannJson& value) {
  return value.dump(-1, ' ', false, NlohmannJson::error_handler_t::replace);
}
template std::string Dump(const JsonValue&);
template std::string Dump(const nlohmann::json&);

JsonValue ToValue(std::string_view json) {
  JsonValue value = JsonValue::parse(json, nullptr, false);
  return value.is_discarded() ? JsonValue() : value;
}

}  // namespace api
