// Digests for names and annotations. They are stored in clusters, so they never change.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace api {

std::array<unsigned char, 32> Sha256(std::string_view text);

// The first `digits` lower-case hex digits of the SHA-256.
std::string HexDigest(std::string_view text, std::size_t digits = 64);

}  // namespace api
