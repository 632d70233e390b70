#include "webhook/server/socket.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace webhook {
namespace {

constexpr int kBacklog = 1024;

void SetOption(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof(value));
}

// The error is an errno value.
template <typename Address>
std::expected<Descriptor, int> ListenOn(int family, const Address& address) {
  Descriptor made(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (made.get() < 0) return std::unexpected(errno);
  // Not SO_REUSEPORT, under which two processes would share the port unnoticed.
  SetOption(made, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(made, IPPROTO_TCP, TCP_NODELAY, 1);  // Accepted sockets inherit it.
  if (family == AF_INET6) SetOption(made, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      listen(made.get(), kBacklog) != 0) {
    return std::unexpected(errno);
  }
  return made;
}

Socket::Transfer Transferred(ssize_t size, Stall if_blocked) {
  if (size > 0) return static_cast<std::size_t>(size);
  return std::unexpected(size < 0 && (errno == EAGAIN || errno == EINTR) ? if_blocked
                                                                         : Stall::kClosed);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::expected<Descriptor, std::string> Listen(const std::string& address, int port) {
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(static_cast<std::uint16_t>(port))};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
  const bool everywhere = address == "0.0.0.0" || address == "::";
  int error = EINVAL;
  if (everywhere || inet_pton(AF_INET6, address.c_str(), &v6.sin6_addr) == 1) {
    auto made = ListenOn(AF_INET6, v6);
    if (made) return std::move(*made);
    error = made.error();
  }
  if (everywhere ? error != EADDRINUSE : inet_pton(AF_INET, address.c_str(), &v4.sin_addr) == 1) {
    auto made = ListenOn(AF_INET, v4);
    if (made) return std::move(*made);
    error = made.error();
  }
  return std::unexpected(
      fmt::format("cannot listen on {} port {}: {}", address, port,
                  error == EINVAL ? "not an IP address" : std::generic_category().message(error)));
}

int LocalPort(const Descriptor& socket) {
  sockaddr_in6 address{};  // The port lies at the same place in both families.
  socklen_t size = sizeof(address);
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

Socket::~Socket() { SSL_free(session_); }

Socket::Transfer Socket::Read(std::span<char> into) {
  if (tls_ == nullptr) return ReadRaw(into);
  if (session_ == nullptr) {
    session_ = SSL_new(tls_);
    if (session_ == nullptr || SSL_set_fd(session_, descriptor()) != 1) {
      return std::unexpected(Stall::kClosed);
    }
    SSL_set_accept_state(session_);
  }
  std::size_t size = 0;
  if (SSL_read_ex(session_, into.data(), into.size(), &size) == 1) return size;
  return std::unexpected(TlsStall());
}

Socket::Transfer Socket::Write(std::string_view bytes) {
  if (tls_ == nullptr) {
    return Transferred(send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL),
                       Stall::kUntilWritable);
  }
  std::size_t size = 0;
  if (SSL_write_ex(session_, bytes.data(), bytes.size(), &size) == 1) return size;
  return std::unexpected(TlsStall());
}

Stall Socket::TlsStall() const {
  const int error = SSL_get_error(session_, 0);
  if (error == SSL_ERROR_WANT_READ) return Stall::kUntilReadable;
  if (error == SSL_ERROR_WANT_WRITE) return Stall::kUntilWritable;
  ERR_clear_error();  // Or this thread's next connection would get the blame.
  return Stall::kClosed;
}

bool Socket::HoldsInput() const { return session_ != nullptr && SSL_has_pending(session_) == 1; }

bool Socket::Established() const {
  return session_ != nullptr && SSL_is_init_finished(session_) == 1;
}

void Socket::FinishWriting() {
  if (session_ != nullptr) {
    if (Established()) SSL_shutdown(session_);
    ERR_clear_error();
    SSL_free(std::exchange(session_, nullptr));
  }
  shutdown(descriptor(), SHUT_WR);
}

Socket::Transfer Socket::ReadRaw(std::span<char> into) {
  return Transferred(recv(descriptor(), into.data(), into.size(), 0), Stall::kUntilReadable);
}

}  // namespace webhook
