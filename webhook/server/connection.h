// One client's connection: a coroutine, which holds no thread while it
// waits.
#pragma once

#include <array>
#include <atomic>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/strand.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "webhook/server/framing.h"
#include "webhook/server/listener.h"
#include "webhook/server/workers.h"

namespace webhook {

// The listener has a strand, and so has each connection, so a handler that waits holds up no other.
using Executor = boost::asio::strand<boost::asio::io_context::executor_type>;
using TcpSocket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, Executor>;
template <typename T = void>
using Task = boost::asio::awaitable<T, Executor>;

// What the connections of one listener share.
struct Shared {
  Listener::Options options;
  Workers workers;
  std::atomic<std::size_t> memory = 0;
  std::atomic<bool> draining = false;
  // A parse tree can be 16 times its text, so large requests take turns.
  std::mutex large_turn;
};

// Run belongs on its socket's strand. Any thread may call the rest.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  Connection(TcpSocket socket, Shared& shared);
  ~Connection();

  // Answers requests until the connection ends.
  Task<> Run();

  void EnforceDeadline(Clock::time_point now);
  // Makes Run return soon.
  void Close();
  // Closes it to make room for another.
  void Evict();
  // Whether a request is under way, or likely to be about to come.
  [[nodiscard]] bool Busy(Clock::time_point now) const;
  // The lowest goes first when there are too many: those that never got an answer, then the oldest.
  [[nodiscard]] std::pair<int, Clock::time_point> Worth() const;

 private:
  enum class Phase : std::uint8_t { kWaiting, kReading, kAnswering, kWriting, kClosing };

  struct Reply {
    std::string bytes;
    bool last = false;  // The connection closes after it.
  };

  Task<bool> Handshake();
  // Nothing if the client leaves, or stays idle, between requests.
  Task<std::optional<Reply>> NextReply();
  Reply Answer(HttpRequest request);
  Reply Refuse(const Refusal& refusal);
  Task<bool> Write(std::string_view bytes);
  Task<> Finish();

  void Enter(Phase phase, Clock::duration limit);
  [[nodiscard]] bool IsLate(Clock::time_point now) const;
  // Charges `bytes` to the shared memory, in place of what was charged. False if they do not fit.
  bool Hold(std::size_t bytes);

  Shared& shared_;
  const Limits& limits_;
  TcpSocket socket_;
  const Executor strand_ = socket_.get_executor();
  std::optional<boost::asio::ssl::stream<TcpSocket&>> tls_;
  RequestReader reader_;
  std::size_t held_ = 0;
  // The listener reads these, to choose among connections.
  std::atomic<bool> served_ = false;
  std::atomic<bool> closed_ = false;
  std::atomic<Phase> phase_ = Phase::kWaiting;
  std::atomic<Clock::time_point> since_;
  std::atomic<Clock::time_point> deadline_;
  std::array<char, std::size_t{16} << 10U> scratch_;  // One TLS record.
};

}  // namespace webhook
