#include "api/hash.h"

#include <openssl/evp.h>

namespace api {

std::array<unsigned char, 32> Sha256(std::string_view text) {
  // Fetched once: OpenSSL 3 would otherwise look the algorithm up under a lock on every call.
  static const EVP_MD* const kAlgorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, 32> digest{};
  EVP_Digest(text.data(), text.size(), digest.data(), nullptr, kAlgorithm, nullptr);
  return digest;
}

std::string HexDigest(std::string_view text, std::size_t digits) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : Sha256(text)) {
    if (hex.size() >= digits) break;
    hex += {kHex[byte >> 4U], kHex[byte & 0xfU]};
  }
  return hex.substr(0, digits);
}

}  // namespace api
