// Calls to the API server. Any thread may call; connections are pooled.
#pragma once

#include <chrono>
#include <cstdint>
#include <expected>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "api/json.h"

namespace kube {

struct Error {
  int status = 0;  // The HTTP status, or 0 when no reply came.
  std::string reason;
  std::string message;

  [[nodiscard]] bool NotFound() const { return status == 404; }
  [[nodiscard]] bool Conflict() const { return status == 409; }
  // Whether a write may have landed all the same.
  [[nodiscard]] bool Uncertain() const { return status == 0 || status >= 500; }
};

using Reply = std::expected<api::JsonDocument, Error>;

enum class PatchType : std::uint8_t { kMerge, kJson, kStrategic };

// Paths come from kube/paths.h, and may carry a query.
class Client {
 public:
  virtual ~Client() = default;

  virtual Reply Get(const std::string& path) = 0;
  // A Get that gives up as soon as `stop` is requested.
  virtual Reply GetUntil(const std::string& path, const std::stop_token& /*stop*/) {
    return Get(path);
  }
  virtual Reply Create(const std::string& path, const std::string& body) = 0;
  virtual Reply Replace(const std::string& path, const std::string& body) = 0;
  virtual Reply Patch(const std::string& path, PatchType type, const std::string& body) = 0;
  // Names are reused, so the uid is always a precondition. So is `version`, unless it is empty.
  virtual Reply Delete(const std::string& path, std::string_view uid, std::string_view version) = 0;

  // Passes each line of a watch to `on_line` until that returns false, the stream ends, or `stop`
  // is requested. It fails if the server is silent for longer than the path's timeoutSeconds.
  virtual std::expected<void, Error> Stream(const std::string& path,
                                            const std::function<bool(std::string)>& on_line,
                                            std::stop_token stop) = 0;

  // A client on the same connections that sends a write only while `allowed` returns true. It asks
  // just before every try, so that a leader that was frozen does not write after its Lease ended.
  virtual std::unique_ptr<Client> Guarded(std::function<bool()> allowed) = 0;
  // A client on the same connections that tries each call once and gives up after `limit`, for
  // calls made while the API server waits for a review.
  virtual std::unique_ptr<Client> Impatient(std::chrono::milliseconds limit) = 0;
};

}  // namespace kube
