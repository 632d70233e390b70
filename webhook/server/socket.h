// Sockets that never block, plain or under TLS. Only the test of our client uses them.
#pragma once

#include <openssl/types.h>

#include <cstddef>
#include <cstdint>
#include <expected>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace webhook {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

// Port 0 takes a free one. The addresses 0.0.0.0 and :: both mean every address of either family.
std::expected<Descriptor, std::string> Listen(const std::string& address, int port);
int LocalPort(const Descriptor& socket);

// Why nothing was transferred.
enum class Stall : std::uint8_t { kUntilReadable, kUntilWritable, kClosed };

class Socket {
 public:
  using Transfer = std::expected<std::size_t, Stall>;

  // `tls` is null for plain TCP.
  Socket(Descriptor descriptor, SSL_CTX* tls) : descriptor_(std::move(descriptor)), tls_(tls) {}
  Socket(const Socket&) = delete;
  ~Socket();

  Transfer Read(std::span<char> into);
  Transfer Write(std::string_view bytes);
  // Whether Read has bytes that epoll cannot know of.
  [[nodiscard]] bool HoldsInput() const;
  // Whether a TLS handshake is complete.
  [[nodiscard]] bool Established() const;

  // Tells the client that we have written all. Only ReadRaw may follow.
  void FinishWriting();
  // Without decrypting.
  Transfer ReadRaw(std::span<char> into);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

 private:
  [[nodiscard]] Stall TlsStall() const;

  Descriptor descriptor_;
  SSL_CTX* tls_;
  SSL* session_ = nullptr;  // Made at the first read, so that silent clients cost little.
};

}  // namespace webhook
