// Encodings that the API server uses.
#pragma once

#include <chrono>
#include <cstddef>
#include <expected>
#include <optional>
#include <string>
#include <string_view>

#include "api/json.h"

namespace kube {

std::string EncodeBase64(std::string_view bytes);
// Skips white space.
std::optional<std::string> DecodeBase64(std::string_view text);

// With the six fractional digits that Leases and Events need.
std::string FormatMicroTime(std::chrono::system_clock::time_point time);

// Parses what the API server sent. Values nested past the parser's limit read as empty, since one
// tenant's object must not make a whole list unreadable.
std::expected<api::JsonDocument, api::JsonDocument::Error> ParseReply(std::string text);

}  // namespace kube
