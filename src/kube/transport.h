// One try of one HTTP call: the seam between the client's policy and the network.
#pragma once

#include <chrono>
#include <cstdint>
#include <expected>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "kube/client.h"

namespace kube {

struct HttpCall {
  std::string_view method = "GET";
  std::string path;
  std::string_view content_type;
  std::string_view body;
  // For the whole call; with `on_data`, for each silence.
  std::chrono::milliseconds limit{};
  // Optional. Asked once the connection is open, just before the request leaves.
  std::function<bool()> allowed;
  // Optional. Takes the body of a 200 as it comes, until it returns false.
  std::function<bool(std::string_view)> on_data;
  std::stop_token stop;
};

struct HttpResult {
  int status = 0;
  std::string body;
  std::optional<std::chrono::seconds> retry_after;
};

// Reasons of an Error that has no status.
inline constexpr std::string_view kNotAllowed = "NotLeader";
inline constexpr std::string_view kBroken = "ConnectionBroken";
inline constexpr std::string_view kUnreachable = "Unreachable";
inline constexpr std::string_view kUnverified = "UnverifiedServer";
inline constexpr std::string_view kBadCredentials = "BadCredentials";

// Any thread may call. It never repeats a write that the server may have acted on.
using Transport = std::function<std::expected<HttpResult, Error>(const HttpCall&)>;

}  // namespace kube
