#include "webhook/server/listener.h"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <list>
#include <utility>

#include "telemetry/metrics.h"
#include "webhook/server/connection.h"

namespace webhook {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio::ip::tcp;
using boost::system::error_code;
using Acceptor = asio::basic_socket_acceptor<tcp, Executor>;
using Clock = Connection::Clock;

constexpr int kBacklog = 1024;
constexpr std::size_t kBurstOfConnections = 32;

const telemetry::Gauge kConnections("http_connections", "Open connections, by port.");

error_code Open(Acceptor& acceptor, const tcp::endpoint& at) {
  try {
    acceptor = Acceptor(acceptor.get_executor(), at.protocol());
    acceptor.set_option(Acceptor::reuse_address(true));
    acceptor.set_option(tcp::no_delay(true));  // Accepted sockets inherit it.
    if (at.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
    acceptor.non_blocking(true);
    acceptor.bind(at);
    acceptor.listen(kBacklog);
    return {};
  } catch (const boost::system::system_error& error) {
    return error.code();
  }
}

}  // namespace

class Listener::Loop {
 public:
  ~Loop() {  // NOLINT(bugprone-exception-escape): only for lack of memory.
    if (!shared_.options.handler) return;
    Drain();
    asio::post(strand_, [this] { Stop(); });
    shared_.workers.Join();
  }

  error_code Bind(const asio::ip::address& address, asio::ip::port_type port) {
    const bool everywhere = address.is_unspecified();
    error_code error = Open(acceptor_, {everywhere ? asio::ip::address_v6() : address, port});
    // The node may have no IPv6.
    if (error && everywhere && error != asio::error::address_in_use) {
      error = Open(acceptor_, {tcp::v4(), port});
    }
    if (!error) port_ = acceptor_.local_endpoint(error).port();
    return error;
  }

  void Serve(Options options) {
    shared_.options = std::move(options);
    AwaitClient();
    Sweep();
    const Limits& limits = shared_.options.limits;
    shared_.workers.Start(io_, limits.cores, limits.threads);
  }

  void Drain() { shared_.draining = true; }
  [[nodiscard]] int port() const { return port_; }

 private:
  void AwaitClient() {
    acceptor_.async_accept(asio::make_strand(io_), [this](error_code error, TcpSocket socket) {
      if (!error) Admit(std::move(socket));
      // Out of descriptors, trying again at once would spin. The next sweep does it.
      accept_failed_ = error.failed();
      if (!error && acceptor_.is_open()) AwaitClient();
    });
  }

  void Admit(TcpSocket socket) {
    if (connections_.size() >= shared_.options.limits.connections) {
      // Turning newcomers away would let idle clients lock the API server out.
      (*std::ranges::min_element(connections_, {}, &Connection::Worth))->Evict();
    }
    const Executor own = socket.get_executor();
    const auto added = connections_.insert(
        connections_.end(), std::make_shared<Connection>(std::move(socket), shared_));
    const auto forget = [this, added](const std::exception_ptr&) { connections_.erase(added); };
    asio::co_spawn(own, (*added)->Run(), asio::bind_executor(strand_, forget));
  }

  void Stop() {
    // Those in the backlog think that they are connected.
    error_code error;
    for (int i = 0; i < kBacklog && !error; ++i) {
      TcpSocket socket = acceptor_.accept(asio::make_strand(io_), error);
      if (!error) Admit(std::move(socket));
    }
    std::ignore = acceptor_.close(error);
    stop_by_ = Clock::now() + 5s;
    timer_.cancel();
  }

  // Keeps `io_` running until we stop and the last connection has ended.
  void Sweep() {
    const auto now = Clock::now();
    for (const auto& connection : connections_) connection->EnforceDeadline(now);
    NoteConnections(connections_.size());
    if (stop_by_) {
      const auto busy = [now](const auto& connection) { return connection->Busy(now); };
      if (now > *stop_by_ || std::ranges::none_of(connections_, busy)) {
        std::ranges::for_each(connections_, &Connection::Close);
      }
      if (connections_.empty()) return;
    } else if (std::exchange(accept_failed_, false)) {
      AwaitClient();
    }
    timer_.expires_after(stop_by_ ? 10ms : 250ms);
    timer_.async_wait([this](error_code /*error*/) { Sweep(); });
  }

  void NoteConnections(std::size_t open) {
    kConnections.Set({{"port", shared_.options.name}}, static_cast<double>(open));
    peak_ = std::max(peak_, open);
    if (peak_ > 2 * open + kBurstOfConnections) {
      malloc_trim(0);  // A burst is over: give its memory back.
      peak_ = open;
    }
  }

  asio::io_context io_;
  Executor strand_{io_.get_executor()};
  Acceptor acceptor_{strand_};
  int port_ = 0;
  bool accept_failed_ = false;
  asio::steady_timer timer_{strand_};
  std::optional<Clock::time_point> stop_by_;
  Shared shared_;
  std::list<std::shared_ptr<Connection>> connections_;
  std::size_t peak_ = 0;
};

std::expected<Listener, std::string> Listener::Bind(const std::string& address, int port) {
  const auto problem = [&](std::string_view why) {
    return std::unexpected(fmt::format("cannot listen on {} port {}: {}", address, port, why));
  };
  error_code error;
  const asio::ip::address parsed = asio::ip::make_address(address, error);
  if (error) return problem("not an IP address");
  auto loop = std::make_unique<Loop>();
  error = loop->Bind(parsed, static_cast<asio::ip::port_type>(port));
  if (error) return problem(error.message());
  return Listener(std::move(loop));
}

Listener::Listener(std::unique_ptr<Loop> loop) : loop_(std::move(loop)) {}
Listener::Listener(Listener&&) noexcept = default;
Listener::~Listener() = default;

int Listener::port() const { return loop_->port(); }
void Listener::Serve(Options options) { loop_->Serve(std::move(options)); }
void Listener::Drain() { loop_->Drain(); }

}  // namespace webhook
