#include "kube/rest_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "kube/encoding.h"
#include "kube/paths.h"
#include "kube/watch_line.h"
#include "telemetry/metrics.h"

namespace kube {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// The API server itself gives a write 34 s.
constexpr std::chrono::milliseconds kCallLimit = 35s;
constexpr auto kWatchGrace = 5s;
constexpr int kMostRetries = 10;
constexpr int kMostReconnects = 2;
constexpr std::chrono::seconds kLongestPause = 30s;
constexpr std::string_view kJson = "application/json";

const telemetry::Counter kRequests("api_requests_total",
                                   "Calls to the API server, by HTTP status; 0 means no reply.");
const telemetry::Histogram kDuration("api_request_duration_seconds",
                                     "Time of calls to the API server, watches aside.", 0.001, 30);

void Count(std::string_view verb, const std::expected<HttpResult, Error>& result) {
  kRequests.Add(
      {{"verb", std::string(verb)}, {"code", std::to_string(result ? result->status : 0)}});
}

Error ToError(HttpResult result) {
  const auto status = ParseReply(std::move(result.body));
  Error error = DecodeStatus(status ? status->Root() : api::Json());
  error.status = result.status;
  if (error.message.empty()) error.message = fmt::format("HTTP status {}", result.status);
  return error;
}

Reply ToReply(std::expected<HttpResult, Error> result) {
  if (!result) return std::unexpected(std::move(result.error()));
  if (result->status / 100 != 2) return std::unexpected(ToError(std::move(*result)));
  auto document = ParseReply(result->body.empty() ? "null" : std::move(result->body));
  if (document) return std::move(*document);
  return std::unexpected(
      Error{.reason = "BadReply", .message = "the reply is not JSON: " + document.error().message});
}

// How long to wait before another try, if one is safe and may help.
std::optional<std::chrono::seconds> Pause(const HttpCall& call,
                                          const std::expected<HttpResult, Error>& result,
                                          int retries) {
  const bool reads = call.method == "GET";
  if (!result) {
    if (reads && result.error().reason == kBroken && retries < kMostReconnects) return 0s;
    return std::nullopt;
  }
  if (retries >= kMostRetries) return std::nullopt;
  // A 429 comes before the server does anything. After a 5xx a write may have landed.
  if (result->status == 429) return std::min(result->retry_after.value_or(1s), kLongestPause);
  if (!reads || result->status < 500 || !result->retry_after) return std::nullopt;
  return std::min(*result->retry_after, kLongestPause);
}

std::chrono::milliseconds SilenceLimit(std::string_view path) {
  constexpr std::string_view kKey = "timeoutSeconds=";
  unsigned seconds = 3600;
  if (const std::size_t at = path.find(kKey); at != std::string_view::npos) {
    std::from_chars(path.begin() + at + kKey.size(), path.end(), seconds);
  }
  return std::chrono::seconds(seconds) + kWatchGrace;
}

std::string_view ContentType(PatchType type) {
  if (type == PatchType::kJson) return "application/json-patch+json";
  return type == PatchType::kMerge ? "application/merge-patch+json"
                                   : "application/strategic-merge-patch+json";
}

class RestClient final : public Client {
 public:
  explicit RestClient(Transport transport) : transport_(std::move(transport)) {}

  Reply Get(const std::string& path) override { return Call({.path = path}); }
  Reply GetUntil(const std::string& path, const std::stop_token& stop) override {
    return Call({.path = path, .stop = stop});
  }
  Reply Create(const std::string& path, const std::string& body) override {
    return Write("POST", path, kJson, body);
  }
  Reply Replace(const std::string& path, const std::string& body) override {
    return Write("PUT", path, kJson, body);
  }
  Reply Patch(const std::string& path, PatchType type, const std::string& body) override {
    return Write("PATCH", path, ContentType(type), body);
  }
  Reply Delete(const std::string& path, std::string_view uid, std::string_view version) override {
    nlohmann::ordered_json options = {
        {"apiVersion", "v1"}, {"kind", "DeleteOptions"}, {"preconditions", {{"uid", uid}}}};
    if (!version.empty()) options["preconditions"]["resourceVersion"] = version;
    const std::string body = options.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    return Call({.method = "DELETE",
                 .path = path,
                 .content_type = kJson,
                 .body = body,
                 .allowed = allowed_});
  }

  std::expected<void, Error> Stream(const std::string& path,
                                    const std::function<bool(std::string)>& on_line,
                                    std::stop_token stop) override {
    LineSplitter lines;
    auto result = transport_({.path = path,
                              .limit = SilenceLimit(path),
                              .on_data = [&](auto data) { return lines.Feed(data, on_line); },
                              .stop = stop});
    if (stop.stop_requested()) return {};
    Count("WATCH", result);
    if (!result) return std::unexpected(std::move(result.error()));
    if (result->status != 200) return std::unexpected(ToError(std::move(*result)));
    if (!lines.Unfinished()) return {};
    return std::unexpected(Error{.reason = std::string(kBroken),
                                 .message = "a line of the watch was cut short or is too long"});
  }

  std::unique_ptr<Client> Guarded(std::function<bool()> allowed) override {
    auto client = std::make_unique<RestClient>(*this);
    client->allowed_ = [outer = allowed_, inner = std::move(allowed)] {
      return (!outer || outer()) && inner();
    };
    return client;
  }

  std::unique_ptr<Client> Impatient(std::chrono::milliseconds limit) override {
    auto client = std::make_unique<RestClient>(*this);
    client->limit_ = std::max(limit, 1ms);
    client->tries_once_ = true;
    return client;
  }

 private:
  Reply Write(std::string_view method, const std::string& path, std::string_view content_type,
              const std::string& body) {
    return Call({.method = method,
                 .path = WithQuery(path, "fieldManager", "spark-kueue"),
                 .content_type = content_type,
                 .body = body,
                 .allowed = allowed_});
  }

  Reply Call(HttpCall call) {
    call.limit = limit_;
    for (int retries = 0;; ++retries) {
      if (call.allowed && !call.allowed()) {
        return std::unexpected(Error{.reason = std::string(kNotAllowed),
                                     .message = "not written, since this replica no longer leads"});
      }
      const auto start = Clock::now();
      auto result = transport_(call);
      const auto end = Clock::now();
      Count(call.method, result);
      kDuration.Observe({{"verb", std::string(call.method)}},
                        std::chrono::duration<double>(end - start).count());

      const auto pause = Pause(call, result, retries);
      const bool timed_out = !result && end - start >= limit_ / 2;
      if (!pause || tries_once_ || timed_out || !WaitUntil(end + *pause, call)) {
        return ToReply(std::move(result));
      }
    }
  }

  // False if the caller stopped wanting the call meanwhile.
  [[nodiscard]] bool WaitUntil(Clock::time_point time, const HttpCall& call) const {
    while (!call.stop.stop_requested() && (!allowed_ || allowed_())) {
      if (Clock::now() >= time) return true;
      std::this_thread::sleep_for(50ms);
    }
    return false;
  }

  Transport transport_;
  std::function<bool()> allowed_;
  std::chrono::milliseconds limit_ = kCallLimit;
  bool tries_once_ = false;
};

}  // namespace

std::unique_ptr<Client> MakeClient(Transport transport) {
  return std::make_unique<RestClient>(std::move(transport));
}

}  // namespace kube
