// Kubernetes quantities ("1.5Gi", "500m", "2e3"), read exactly.
#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>

#include "api/json.h"

namespace api {

enum class QuantityError : std::uint8_t { kSyntax, kOverflow };
enum class Scale : std::uint8_t { kWhole, kMilli };

// The quantity in units of `scale`, rounded away from zero as Kubernetes does.
std::expected<std::int64_t, QuantityError> ParseQuantity(std::string_view text, Scale scale);

// In the unit of Resources: millicores for CPU, else whole units. Like the API server, it ignores
// space around the text and takes a bare JSON number.
std::expected<std::int64_t, QuantityError> ParseAmount(std::string_view resource,
                                                       std::string_view text);
std::expected<std::int64_t, QuantityError> ParseAmount(std::string_view resource, Json value);

// Exact and short: "1536Mi", "2G", "1001".
std::string FormatBytes(std::int64_t bytes);
// "2" or "1500m".
std::string FormatMilli(std::int64_t thousandths);

}  // namespace api
