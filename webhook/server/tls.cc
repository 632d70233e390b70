#include "webhook/server/tls.h"

#include <openssl/ssl.h>

#include <mutex>
#include <utility>

#include "kube/files.h"

namespace webhook {
namespace {

class Context {
 public:
  Context(CertificateSource source, std::string client_ca_file)
      : source_(std::move(source)), client_ca_file_(std::move(client_ca_file)) {}

  std::expected<SSL_CTX*, std::string> Configure() {
    SSL_CTX* context = context_.get();
    if (context == nullptr) return std::unexpected("OpenSSL could not start");
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set_ciphersuites(
        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    // A resumed session would skip the check of the client, and API servers resume none.
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE |
                                     SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_cert_cb(
        context,
        [](SSL* session, void* self) {
          return static_cast<Context*>(self)->Greet(session) ? 1 : 0;
        },
        this);
    if (client_ca_file_.empty()) return context;

    if (const auto text = kube::ReadFile(client_ca_file_); !text) {
      return std::unexpected(text.error());
    }
    if (!ClientAuthorities()) return std::unexpected(client_ca_file_ + " holds no PEM certificate");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    return context;
  }

 private:
  bool Greet(SSL* session) {
    const auto pair = source_();
    if (!pair ||
        SSL_use_cert_and_key(session, pair->Leaf().get(), pair->key.get(), nullptr, 1) != 1) {
      return false;
    }
    for (std::size_t i = 1; i < pair->chain.size(); ++i) {
      SSL_add1_chain_cert(session, pair->chain[i].get());
    }
    return client_ca_file_.empty() ||
           SSL_set1_verify_cert_store(session, ClientAuthorities().get()) == 1;
  }

  // The last that the file held.
  std::shared_ptr<X509_STORE> ClientAuthorities() {
    const std::string pem = kube::ReadFile(client_ca_file_).value_or("");
    const std::scoped_lock lock(mutex_);
    if (std::exchange(client_pem_, pem) == pem) return client_store_;
    const certs::Bundle authorities = kube::ReadCertificates(pem);
    if (authorities.empty()) return client_store_;
    client_store_.reset(X509_STORE_new(), X509_STORE_free);
    X509_STORE_set_flags(client_store_.get(), X509_V_FLAG_PARTIAL_CHAIN);
    for (const auto& authority : authorities) {
      X509_STORE_add_cert(client_store_.get(), authority.get());
    }
    return client_store_;
  }

  const CertificateSource source_;
  const std::string client_ca_file_;
  const std::shared_ptr<SSL_CTX> context_{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  std::mutex mutex_;
  std::string client_pem_;
  std::shared_ptr<X509_STORE> client_store_;
};

}  // namespace

std::expected<std::shared_ptr<SSL_CTX>, std::string> MakeTlsContext(CertificateSource source,
                                                                    std::string client_ca_file) {
  const auto owner = std::make_shared<Context>(std::move(source), std::move(client_ca_file));
  const auto context = owner->Configure();
  if (!context) return std::unexpected(context.error());
  return std::shared_ptr<SSL_CTX>(owner, *context);
}

}  // namespace webhook
