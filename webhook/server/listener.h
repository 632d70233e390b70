// Serves HTTP on one port. Boost.Asio does the sockets and TLS, and Boost.Beast parses.
#pragma once

#include <openssl/types.h>

#include <chrono>
#include <cstddef>
#include <expected>
#include <memory>
#include <string>

#include "webhook/server/http.h"

namespace webhook {

struct Limits {
  // Longer than the 90 s for which an API server keeps a connection: closing first races a POST.
  std::chrono::milliseconds idle = std::chrono::seconds(120);
  // For a handshake, for a request from its first byte to its last, and for a reply.
  std::chrono::milliseconds transfer = std::chrono::seconds(10);
  // In the middle of a request.
  std::chrono::milliseconds silence = std::chrono::seconds(2);
  std::size_t connections = 2048;
  std::size_t cores = 4;
  std::size_t threads = 256;  // With those that wait in a handler.
  // For all requests that are being read or answered. Large ones may use only half.
  std::size_t memory = std::size_t{64} << 20U;
};

class Listener {
 public:
  struct Options {
    std::string name;              // Labels the metrics.
    std::shared_ptr<SSL_CTX> tls;  // Null for plain HTTP.
    HttpHandler handler;
    Limits limits;
  };

  // Takes the port; 0 takes a free one. The addresses 0.0.0.0 and :: both mean every address of
  // either family. Clients wait until Serve.
  static std::expected<Listener, std::string> Bind(const std::string& address, int port);

  Listener(Listener&&) noexcept;
  // Stops accepting, and gives the requests that are under way up to 5 s.
  ~Listener();

  [[nodiscard]] int port() const;
  // Call once.
  void Serve(Options options);
  // From now on every reply closes its connection, so that clients move to other replicas.
  // REQUIRES: Serve was called.
  void Drain();

 private:
  class Loop;
  explicit Listener(std::unique_ptr<Loop> loop);

  std::unique_ptr<Loop> loop_;
};

}  // namespace webhook
