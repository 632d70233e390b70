// One kept-alive HTTPS connection to the API server.
#pragma once

#include <expected>
#include <memory>
#include <string>

#include "kube/credentials.h"
#include "kube/kubeconfig.h"
#include "kube/transport.h"

namespace kube {

// For one thread at a time. It connects, and connects again, as calls need it.
class Connection {
 public:
  static std::expected<std::unique_ptr<Connection>, std::string> Make(const Config& config,
                                                                      const TlsFiles& tls);
  virtual ~Connection() = default;

  virtual std::expected<HttpResult, Error> Send(const HttpCall& call, const std::string& token) = 0;
};

}  // namespace kube
