#include "certs/x509.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>
#include <memory>
#include <stdexcept>

namespace certs {
namespace {

using namespace std::chrono_literals;

template <typename T>
std::unique_ptr<T, void (*)(T*)> Own(T* object, void (*free)(T*)) {
  return {object, free};
}

std::time_t Seconds(api::Time time) { return time.time_since_epoch() / 1s; }

api::Time ToTime(const ASN1_TIME* time) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(time, &parts) != 1) return {};
  return api::Time(std::chrono::seconds(timegm(&parts)));
}

struct Extension {
  int id;
  std::string value;
};

// Signs itself if there is no `issuer`.
std::optional<KeyPair> Make(const std::string& common_name, const KeyPair* issuer, api::Time now,
                            api::Duration life, const std::vector<Extension>& extensions) {
  const KeyPair made{.chain = {Certificate(X509_new(), X509_free)},
                     .key = {EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free}};
  X509* certificate = made.Leaf().get();
  if (certificate == nullptr || !made.key) return std::nullopt;
  const KeyPair& signer = issuer == nullptr ? made : *issuer;
  const auto serial = Own(BN_new(), BN_free);
  bool good = X509_set_version(certificate, X509_VERSION_3) == 1 &&
              BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
              BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
              ASN1_TIME_set(X509_getm_notBefore(certificate), Seconds(now - 1h)) != nullptr &&
              ASN1_TIME_set(X509_getm_notAfter(certificate), Seconds(now + life)) != nullptr &&
              X509_NAME_add_entry_by_txt(
                  X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                  reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1, 0) == 1 &&
              X509_set_issuer_name(certificate, X509_get_subject_name(signer.Leaf().get())) == 1 &&
              X509_set_pubkey(certificate, made.key.get()) == 1;

  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.Leaf().get(), certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const auto extension =
        Own(X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    good = good && extension && X509_add_ext(certificate, extension.get(), -1) == 1;
  }
  // With no digest named, OpenSSL takes the one that suits the key.
  good = good && X509_sign(certificate, signer.key.get(), nullptr) > 0;
  ERR_clear_error();
  if (!good) return std::nullopt;
  // Read back, so that it is exactly what every other replica will see.
  return KeyPair{.chain = kube::ReadCertificates(kube::ToPem(made.chain)), .key = made.key};
}

}  // namespace

std::optional<KeyPair> ReadKeyPair(std::string_view certificates, std::string_view key) {
  KeyPair pair{.chain = kube::ReadCertificates(certificates), .key = kube::ReadKey(key)};
  if (!pair.key) return std::nullopt;
  const auto owner = std::ranges::find_if(pair.chain, [&](const Certificate& certificate) {
    return X509_check_private_key(certificate.get(), pair.key.get()) == 1;
  });
  ERR_clear_error();
  if (owner == pair.chain.end()) return std::nullopt;
  pair.chain.erase(pair.chain.begin(), owner);
  return pair;
}

KeyPair MakeAuthority(api::Time now, api::Duration life) {
  // Authorities overlap in one bundle, so each has a name of its own.
  auto authority = Make("spark-kueue authority " + kube::RandomHex(8), nullptr, now, life,
                        {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                         {NID_key_usage, "critical,keyCertSign"},
                         {NID_subject_key_identifier, "hash"}});
  if (!authority) throw std::runtime_error("OpenSSL cannot make a P-256 certificate");
  return *authority;
}

std::optional<KeyPair> Issue(const KeyPair& authority, const Names& names, api::Time now,
                             api::Duration life) {
  std::string list;
  for (const std::string& name : names) {
    if (!IsValidName(name)) continue;
    list.append(list.empty() ? "" : ",").append(kube::IsIpAddress(name) ? "IP:" : "DNS:");
    list += name;
  }
  return Make("spark-kueue", &authority, now, life,
              {{NID_basic_constraints, "critical,CA:FALSE"},
               {NID_key_usage, "critical,digitalSignature"},
               {NID_ext_key_usage, "serverAuth"},
               {NID_authority_key_identifier, "keyid,issuer"},
               {NID_subject_alt_name, list}});
}

api::Time NotAfter(const Certificate& certificate) {
  return ToTime(X509_get0_notAfter(certificate.get()));
}

api::Time RenewalTime(const Certificate& certificate) {
  const api::Time end = NotAfter(certificate);
  return end - (end - ToTime(X509_get0_notBefore(certificate.get()))) / 3;
}

Names NamesOf(const Certificate& certificate) {
  const auto list = Own(static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(
                            certificate.get(), NID_subject_alt_name, nullptr, nullptr)),
                        GENERAL_NAMES_free);
  Names names;
  for (int i = 0; i < sk_GENERAL_NAME_num(list.get()); ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(list.get(), i), &type));
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    const auto* bytes = reinterpret_cast<const char*>(ASN1_STRING_get0_data(value));
    const auto size = static_cast<std::size_t>(ASN1_STRING_length(value));
    std::array<char, INET6_ADDRSTRLEN> address{};
    if (type == GEN_DNS) {
      names.emplace(bytes, size);
    } else if (size == sizeof(in_addr) || size == sizeof(in6_addr)) {
      names.emplace(inet_ntop(size == sizeof(in_addr) ? AF_INET : AF_INET6, bytes, address.data(),
                              address.size()));
    }
  }
  return names;
}

bool IsValidName(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '.'; };
  return kube::IsIpAddress(name) ||
         (!name.empty() && name.size() <= 253 && std::ranges::all_of(name, allowed) &&
          !name.starts_with('.') && !name.ends_with('.') && !name.contains(".."));
}

bool Same(const Certificate& a, const Certificate& b) { return X509_cmp(a.get(), b.get()) == 0; }

bool Contains(const Bundle& bundle, const Certificate& certificate) {
  return std::ranges::any_of(bundle, [&](const auto& other) { return Same(other, certificate); });
}

std::string WhyUntrusted(const Bundle& chain, const Bundle& bundle, const std::string& host,
                         api::Time now) {
  if (chain.empty()) return "there is no certificate";
  if (bundle.empty()) return "the caBundle is empty";
  const auto store = Own(X509_STORE_new(), X509_STORE_free);
  for (const Certificate& root : bundle) X509_STORE_add_cert(store.get(), root.get());
  const auto between = Own<STACK_OF(X509)>(sk_X509_new_null(), [](auto* s) { sk_X509_free(s); });
  for (const Certificate& link : chain) sk_X509_push(between.get(), link.get());

  const auto context = Own(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  X509_STORE_CTX_init(context.get(), store.get(), chain.front().get(), between.get());
  X509_STORE_CTX_set_purpose(context.get(), X509_PURPOSE_SSL_SERVER);
  // As Go judges: any member of the bundle is an anchor, and the common name does not count.
  X509_VERIFY_PARAM* checks = X509_STORE_CTX_get0_param(context.get());
  X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  X509_VERIFY_PARAM_set_time(checks, Seconds(now));
  if (kube::IsIpAddress(host)) {
    X509_VERIFY_PARAM_set1_ip_asc(checks, host.c_str());
  } else if (!host.empty()) {
    X509_VERIFY_PARAM_set1_host(checks, host.c_str(), host.size());
  }
  const bool trusted = X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  return trusted ? "" : X509_verify_cert_error_string(X509_STORE_CTX_get_error(context.get()));
}

}  // namespace certs
