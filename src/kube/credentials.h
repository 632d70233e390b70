// The present token and certificates of a Config, read again as they rotate.
#pragma once

#include <chrono>
#include <expected>
#include <memory>
#include <mutex>
#include <string>

#include "kube/kubeconfig.h"

namespace kube {

// PEM. A connection keeps what it was opened with.
struct TlsFiles {
  std::string authority;
  std::string certificate;
  std::string key;

  bool operator==(const TlsFiles&) const = default;
};

struct Login {
  TlsFiles tls;
  std::string token;
  std::chrono::system_clock::time_point expires = std::chrono::system_clock::time_point::max();
};

// Any thread may call.
class Credentials {
 public:
  using Result = std::expected<std::shared_ptr<const Login>, std::string>;

  explicit Credentials(Config config) : config_(std::move(config)) {}

  // Files are read again each minute. An exec plugin runs again when its answer expires.
  Result Get();
  // After a 401, or a server that the authority did not sign.
  void Forget(const std::shared_ptr<const Login>& refused);

 private:
  [[nodiscard]] std::expected<Login, std::string> Read() const;

  const Config config_;
  std::mutex mutex_;
  std::shared_ptr<const Login> login_;
  std::chrono::steady_clock::time_point read_at_;
};

}  // namespace kube
