#include "webhook/server/framing.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace webhook {
namespace {

constexpr Refusal kMalformed{400, "malformed", "The request is not HTTP/1.1."};
constexpr Refusal kBadLength{400, "malformed", "Content-Length must be one whole number."};
constexpr Refusal kChunked{411, "chunked", "Send Content-Length, not Transfer-Encoding."};
constexpr Refusal kTooLarge{413, "too_large", "The body is larger than 7 MiB."};
constexpr Refusal kCompressed{415, "compressed", "Send the body without Content-Encoding."};
constexpr Refusal kLongHead{431, "too_large", "The headers are larger than 16 KiB."};

bool IsControl(char c) { return (c >= 0 && c < ' ' && c != '\t') || c == '\x7f'; }

bool Is(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, [](char c, char lower) {
    return (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) == lower;
  });
}

std::string_view Trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

}  // namespace

void RequestReader::Feed(std::string_view bytes) {
  // Saves copies, but only for a client that has shown that it means its length.
  if (in_body_ && buffer_.size() > kLargestHead) {
    buffer_.reserve(length_.value_or(0) + kLargestHead);
  }
  buffer_ += bytes;
}

std::expected<std::optional<HttpRequest>, Refusal> RequestReader::Next() {
  if (const auto refusal = ReadHead()) return std::unexpected(*refusal);
  const std::size_t length = length_.value_or(0);
  if (!in_body_ || buffer_.size() < length) return std::nullopt;

  HttpRequest request = std::move(request_);
  request.body = std::move(buffer_);
  *this = {};
  buffer_ = request.body.substr(length);
  request.body.resize(length);
  return request;
}

bool RequestReader::TakeContinue() { return in_body_ && std::exchange(wants_continue_, false); }

std::optional<Refusal> RequestReader::ReadHead() {
  std::string_view rest = buffer_;
  while (!in_body_) {
    const std::size_t end = rest.find('\n');
    if (head_size_ + std::min(end, rest.size()) >= kLargestHead) return kLongHead;
    if (end == std::string_view::npos) break;
    std::string_view line = rest.substr(0, end);
    rest.remove_prefix(end + 1);
    head_size_ += end + 1;
    if (!line.ends_with('\r')) return kMalformed;
    line.remove_suffix(1);
    if (std::ranges::any_of(line, IsControl)) return kMalformed;

    if (request_.line.empty()) {
      if (!line.ends_with(" HTTP/1.1") && !line.ends_with(" HTTP/1.0")) return kMalformed;
      request_.line = line;
      request_.last = line.ends_with('0');
    } else if (line.empty()) {
      in_body_ = true;
    } else if (const auto refusal = ReadHeader(line)) {
      return refusal;
    }
  }
  buffer_.erase(0, buffer_.size() - rest.size());
  return std::nullopt;
}

std::optional<Refusal> RequestReader::ReadHeader(std::string_view line) {
  const std::string_view name = line.substr(0, line.find(':'));
  if (name.empty() || name == line || name.contains(' ') || name.contains('\t')) return kMalformed;
  const std::string_view value = Trim(line.substr(name.size() + 1));
  if (Is(name, "transfer-encoding")) return kChunked;
  if (Is(name, "content-encoding") && !Is(value, "identity")) return kCompressed;
  if (Is(name, "connection") && Is(value, "close")) request_.last = true;
  if (Is(name, "expect") && Is(value, "100-continue")) wants_continue_ = true;
  if (!Is(name, "content-length")) return std::nullopt;

  std::size_t length = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), length);
  if (length_ || error == std::errc::invalid_argument || end != value.end()) return kBadLength;
  if (error != std::errc() || length > kLargestBody) return kTooLarge;
  length_ = length;
  return std::nullopt;
}

}  // namespace webhook
