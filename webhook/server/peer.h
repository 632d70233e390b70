// One client's connection. It holds a thread only while there is something to do.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "webhook/server/framing.h"
#include "webhook/server/responder.h"
#include "webhook/server/socket.h"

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

// What the peers of one listener share.
struct Commons {
  Commons(HttpHandler handler, Limits chosen) : responder(std::move(handler)), limits(chosen) {}

  const Responder responder;
  const Limits limits;
  std::atomic<std::size_t> memory = 0;
  std::atomic<bool> draining = false;
  // A parse tree can be 16 times its text, so large requests take turns.
  std::mutex large_turn;
};

class Peer {
 public:
  using Clock = std::chrono::steady_clock;

  Peer(Descriptor descriptor, SSL_CTX* tls, Commons& commons);
  ~Peer();

  // Reads, answers and writes as far as it can without waiting. For one thread at a time.
  Stall Advance();

  // Any thread may call these. The two that end the connection do it by waking Advance.
  void EnforceDeadline(Clock::time_point now);
  void Evict();
  // Whether a request is under way, or likely to be about to come.
  [[nodiscard]] bool Busy(Clock::time_point now) const;
  // The lowest goes first when there are too many: those that never got an answer, then the oldest.
  [[nodiscard]] std::pair<int, Clock::time_point> Worth() const;
  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }

  std::mutex turn;  // Held around Advance.

 private:
  enum class Phase : std::uint8_t { kGreeting, kIdle, kReading, kWriting, kClosing };

  void Enter(Phase phase);
  std::optional<Stall> Receive(std::span<char> scratch);
  std::optional<Stall> Send();
  void Close();
  Stall Linger(std::span<char> scratch);
  void Answer(HttpRequest request);
  void Refuse(const Refusal& refusal);
  // False if that is more than is left.
  bool Hold(std::size_t bytes);

  Socket socket_;
  Commons& commons_;
  RequestReader reader_;
  Responder::Output output_;
  std::size_t written_ = 0;
  std::size_t held_ = 0;

  std::atomic<Phase> phase_ = Phase::kGreeting;
  std::atomic<Clock::time_point> phase_since_ = Clock::now();
  std::atomic<Clock::time_point> heard_ = Clock::now();
  std::atomic<bool> answering_ = false;
  std::atomic<bool> served_ = false;
  std::atomic<bool> late_ = false;
  std::atomic<bool> evicted_ = false;
};

}  // namespace webhook
