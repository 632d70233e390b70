// Serves HTTP on one port. Threads take turns at one epoll set, and the one that sees a request
// reads, answers and writes it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>

#include "webhook/server/crew.h"
#include "webhook/server/peer.h"
#include "webhook/server/socket.h"

namespace webhook {

class Listener {
 public:
  struct Options {
    std::string name;              // Labels the metrics.
    std::shared_ptr<SSL_CTX> tls;  // Null for plain HTTP.
    HttpHandler handler;
    Limits limits;
  };

  // Starts serving a socket from Listen().
  Listener(Descriptor socket, Options options);
  // Stops accepting, and gives the requests that are under way up to 5 s.
  ~Listener();

  // From now on every reply closes its connection, so that clients move to other replicas.
  void Drain() { commons_.draining = true; }

 private:
  // A Peer, or this listener for a new connection, or null at the end.
  [[nodiscard]] void* AwaitEvent() const;
  void Handle(void* owner);
  void Accept();
  void Serve(Peer& peer);
  void Sweep(const std::stop_token& stop);
  bool Arm(int operation, int descriptor, unsigned events, void* owner) const;
  bool Busy();

  const std::string name_;
  const std::shared_ptr<SSL_CTX> tls_;
  Commons commons_;
  const Descriptor socket_;
  const Descriptor epoll_;
  const Descriptor stop_signal_;
  std::atomic<bool> accepting_ = true;

  std::mutex peers_mutex_;
  std::unordered_map<const Peer*, std::unique_ptr<Peer>> peers_;

  std::optional<Crew> crew_;
  std::jthread sweeper_;
};

}  // namespace webhook
