// Finds where each HTTP request ends, and refuses those that we never read. No I/O.
//
// cpp-httplib would do this on a blocked thread, with no deadline for the whole request, and would
// run its chunk decoder even on a request that a handler has refused.
#pragma once

#include <cstddef>
#include <expected>
#include <optional>
#include <string>
#include <string_view>

namespace webhook {

inline constexpr std::size_t kLargestHead = std::size_t{16} << 10U;
// Two objects of the 3 MiB that the API server accepts, and the review around them.
inline constexpr std::size_t kLargestBody = std::size_t{7} << 20U;

// No header is kept: nothing we serve depends on one.
struct HttpRequest {
  std::string line;  // Such as "POST /mutate-pod?timeout=10s HTTP/1.1".
  std::string body;
  bool last = false;  // The client asked us to close afterwards.

  bool operator==(const HttpRequest&) const = default;
};

struct Refusal {
  int status = 400;
  std::string_view reason;  // Labels the metric.
  std::string_view text;
};

class RequestReader {
 public:
  void Feed(std::string_view bytes);
  // The next whole request, if it has come. After a refusal, the connection must be closed.
  std::expected<std::optional<HttpRequest>, Refusal> Next();

  [[nodiscard]] bool BetweenRequests() const { return buffer_.empty() && head_size_ == 0; }
  [[nodiscard]] std::size_t Buffered() const { return buffer_.size(); }
  // True once, for a client that holds its body back until we say "100 Continue".
  bool TakeContinue();

 private:
  std::optional<Refusal> ReadHead();
  std::optional<Refusal> ReadHeader(std::string_view line);

  std::string buffer_;
  HttpRequest request_;
  std::size_t head_size_ = 0;  // Of the lines read so far.
  std::optional<std::size_t> length_;
  bool in_body_ = false;
  bool wants_continue_ = false;
};

}  // namespace webhook
