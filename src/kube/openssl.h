// Owning pointers to OpenSSL's objects, and PEM.
#pragma once

#include <openssl/types.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace kube {

using X509Ptr = std::shared_ptr<X509>;
using KeyPtr = std::shared_ptr<EVP_PKEY>;

// Up to the first one that is damaged.
std::vector<X509Ptr> ReadCertificates(std::string_view pem);
// Null unless it is an unencrypted private key.
KeyPtr ReadKey(std::string_view pem);

std::string ToPem(const std::vector<X509Ptr>& certificates);
std::string ToPem(const KeyPtr& key);

bool IsIpAddress(const std::string& host);

// Unguessable.
std::string RandomHex(std::size_t digits);

}  // namespace kube
