// The server's TLS settings.
#pragma once

#include <openssl/types.h>

#include <expected>
#include <functional>
#include <memory>
#include <string>

#include "certs/x509.h"

namespace webhook {

// Asked at every handshake, so that certificates change without a restart. Null refuses it.
using CertificateSource = std::function<std::shared_ptr<const certs::KeyPair>()>;

// With a `client_ca_file`, every client must show a certificate that one of its authorities signed.
// The file is read again for each connection.
std::expected<std::shared_ptr<SSL_CTX>, std::string> MakeTlsContext(CertificateSource source,
                                                                    std::string client_ca_file);

}  // namespace webhook
