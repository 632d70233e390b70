#include "kube/connection.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <charconv>
#include <mutex>

#include "kube/http_library.h"
#include "kube/openssl.h"

namespace kube {
namespace {

using namespace std::chrono_literals;

constexpr char kJson[] = "application/json";
constexpr std::chrono::milliseconds kConnectLimit = 5s;
// A page of the largest objects that etcd stores.
constexpr std::size_t kLargestReply = std::size_t{512} << 20U;

// Ends a call from another thread. cpp-httplib's stop() waits for a connect in progress, and is
// lost if it comes just before the request.
class Breaker {
 public:
  Breaker() = default;
  Breaker(const Breaker&) = delete;
  ~Breaker() { close(socket_); }

  void Watch(int socket) {
    const std::scoped_lock lock(mutex_);
    close(socket_);
    // A copy, since the library may close its own and the number be reused.
    socket_ = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (broken_) shutdown(socket_, SHUT_RDWR);
  }
  void Break() {
    const std::scoped_lock lock(mutex_);
    broken_ = true;
    shutdown(socket_, SHUT_RDWR);
  }

 private:
  std::mutex mutex_;
  int socket_ = -1;
  bool broken_ = false;
};

std::optional<std::chrono::seconds> RetryAfter(const httplib::Response& response) {
  const std::string text = response.get_header_value("Retry-After");
  unsigned seconds = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), seconds).ec != std::errc()) return {};
  return std::chrono::seconds(seconds);
}

httplib::Headers CommonHeaders(const Impersonation& as) {
  httplib::Headers headers = {{"Accept", kJson}, {"User-Agent", "spark-kueue"}};
  if (!as.user.empty()) headers.emplace("Impersonate-User", as.user);
  if (!as.uid.empty()) headers.emplace("Impersonate-Uid", as.uid);
  for (const std::string& group : as.groups) headers.emplace("Impersonate-Group", group);
  for (const auto& [key, value] : as.extra)
    headers.emplace("Impersonate-Extra-" + httplib::encode_uri_component(key), value);
  return headers;
}

class HttpsConnection final : public Connection {
 public:
  explicit HttpsConnection(const Config& config)
      : server_(config.server),
        name_(config.tls_server_name.empty() ? server_.host : config.tls_server_name),
        headers_(CommonHeaders(config.as)),
        trusts_system_(config.authority.Empty()),
        client_(server_.host, server_.port) {
    client_.set_keep_alive(true);
    client_.set_tcp_nodelay(true);
    client_.set_path_encode(false);
    client_.set_socket_options([this](int socket) { breaker_.Watch(socket); });
    client_.set_header_writer([this](httplib::Stream& stream, httplib::Headers& headers) {
      // The CONNECT that the library sends to a proxy accepts anything.
      const auto accept = headers.find("Accept");
      const bool to_proxy = accept == headers.end() || accept->second != kJson;
      return to_proxy || MayLeave() ? httplib::detail::write_headers(stream, headers) : -1;
    });
    if (!config.proxy) return;
    client_.set_proxy(config.proxy->host, config.proxy->port);
    const std::string& user = config.proxy->user;
    if (const std::size_t colon = user.find(':'); colon != std::string::npos) {
      client_.set_proxy_basic_auth(httplib::decode_uri_component(user.substr(0, colon)),
                                   httplib::decode_uri_component(user.substr(colon + 1)));
    }
  }

  // OpenSSL verifies during the handshake. The library's own check comes after our certificate has
  // been sent, knows no tls-server-name, and falls back on the system's authorities.
  std::expected<void, std::string> Secure(const TlsFiles& tls) {
    auto* context = static_cast<SSL_CTX*>(client_.tls_context());
    if (context == nullptr) return std::unexpected("OpenSSL could not start");
    client_.enable_server_certificate_verification(false);
    SSL_CTX_set_app_data(context, this);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_info_callback(context, OnHandshakeStep);

    const auto authorities = ReadCertificates(tls.authority);
    if (trusts_system_) {
      SSL_CTX_set_default_verify_paths(context);
      // The packaged OpenSSL's own default is a folder of the machine that built it.
      SSL_CTX_load_verify_dir(context, "/etc/ssl/certs");
    } else if (authorities.empty()) {
      return std::unexpected("the cluster's authority is no PEM certificate");
    }
    for (const X509Ptr& authority : authorities) {
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
    }
    X509_VERIFY_PARAM* checks = SSL_CTX_get0_param(context);
    X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    if ((IsIpAddress(name_)
             ? X509_VERIFY_PARAM_set1_ip_asc(checks, name_.c_str())
             : X509_VERIFY_PARAM_set1_host(checks, name_.data(), name_.size())) != 1) {
      return std::unexpected("tls-server-name is not a host name");
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    client_.set_session_verifier([](httplib::tls::session_t session) {
      const auto* ssl = static_cast<const SSL*>(session);
      return SSL_get0_peer_certificate(ssl) != nullptr && SSL_get_verify_result(ssl) == X509_V_OK
                 ? httplib::SSLVerifierResponse::CertificateAccepted
                 : httplib::SSLVerifierResponse::CertificateRejected;
    });
    return tls.certificate.empty() ? std::expected<void, std::string>() : Identify(context, tls);
  }

  std::expected<HttpResult, Error> Send(const HttpCall& call, const std::string& token) override {
    call_ = &call;
    sent_ = false;
    refused_ = false;
    verify_result_ = X509_V_OK;
    client_.set_connection_timeout(std::min(call.limit, kConnectLimit));
    client_.set_read_timeout(call.limit);
    client_.set_write_timeout(call.limit);
    client_.set_max_timeout(call.on_data ? 0ms : call.limit);

    HttpResult result;
    bool declined = false;
    httplib::Request request = MakeRequest(call, token);
    request.response_handler = [&](const httplib::Response& response) {
      result.status = response.status;
      return true;
    };
    request.content_receiver = [&](const char* data, std::size_t size, std::size_t, std::size_t) {
      if (call.on_data && result.status == 200) {
        declined = !call.on_data({data, size});
        return !declined;
      }
      result.body.append(data, size);
      return result.body.size() <= kLargestReply;
    };

    httplib::Response response;
    auto error = httplib::Error::Success;
    const std::stop_callback on_stop(call.stop, [this] { breaker_.Break(); });
    ERR_clear_error();
    if (!client_.send(request, response, error) && !declined) {
      return std::unexpected(Describe(error));
    }
    result.status = response.status;
    result.retry_after = RetryAfter(response);
    return result;
  }

 private:
  static std::expected<void, std::string> Identify(SSL_CTX* context, const TlsFiles& tls) {
    const auto chain = ReadCertificates(tls.certificate);
    const KeyPtr key = ReadKey(tls.key);
    if (chain.empty() || !key ||
        SSL_CTX_use_cert_and_key(context, chain.front().get(), key.get(), nullptr, 1) != 1) {
      return std::unexpected("the client certificate and key are not a matching pair in PEM");
    }
    for (std::size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
    return {};
  }

  static void OnHandshakeStep(const SSL* ssl, int step, int /*value*/) {
    auto* self = static_cast<HttpsConnection*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl)));
    self->verify_result_ = SSL_get_verify_result(ssl);
    if (step == SSL_CB_HANDSHAKE_START && !IsIpAddress(self->name_)) {
      SSL_set_tlsext_host_name(const_cast<SSL*>(ssl), self->name_.c_str());
    }
  }

  [[nodiscard]] httplib::Request MakeRequest(const HttpCall& call, const std::string& token) const {
    httplib::Request request;
    request.method = call.method;
    request.path = server_.path + call.path;
    request.body = call.body;
    request.start_time_ = std::chrono::steady_clock::now();
    request.headers = headers_;
    if (!token.empty()) request.headers.emplace("Authorization", "Bearer " + token);
    if (!call.body.empty()) request.headers.emplace("Content-Type", call.content_type);
    return request;
  }

  // When the peer closes just after a request was written, the library sends it again, even a POST.
  bool MayLeave() {
    const bool again = std::exchange(sent_, true);
    refused_ = !again && call_->allowed && !call_->allowed();
    if (!again && !refused_) return true;
    breaker_.Break();  // Or the library would wait for a reply all the same.
    return false;
  }

  [[nodiscard]] Error Describe(httplib::Error error) const {
    const auto made = [&](std::string_view reason, std::string_view what) {
      return Error{.reason = std::string(reason),
                   .message = fmt::format("API server {}: {}", server_.Origin(), what)};
    };
    if (refused_) return made(kNotAllowed, "not called, since this replica no longer leads");
    if (verify_result_ != X509_V_OK) {
      return made(kUnverified, fmt::format("its certificate is not trusted: {}",
                                           X509_verify_cert_error_string(verify_result_)));
    }
    return made(sent_ ? kBroken : kUnreachable, httplib::to_string(error));
  }

  const Url server_;
  const std::string name_;
  const httplib::Headers headers_;
  const bool trusts_system_;
  Breaker breaker_;
  const HttpCall* call_ = nullptr;
  bool sent_ = false;
  bool refused_ = false;
  long verify_result_ = X509_V_OK;
  httplib::SSLClient client_;  // Last: it calls back while it closes.
};

}  // namespace

std::expected<std::unique_ptr<Connection>, std::string> Connection::Make(const Config& config,
                                                                         const TlsFiles& tls) {
  auto connection = std::make_unique<HttpsConnection>(config);
  if (auto secured = connection->Secure(tls); !secured) return std::unexpected(secured.error());
  return connection;
}

}  // namespace kube
