#include "kube/openssl.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>

#include <stdexcept>

namespace kube {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

Bio Reading(std::string_view text) {
  return {BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())),
          BIO_free};
}

std::string Written(const Bio& bio) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return size > 0 ? std::string(data, static_cast<std::size_t>(size)) : "";
}

// Without it, OpenSSL would ask on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

}  // namespace

std::vector<X509Ptr> ReadCertificates(std::string_view pem) {
  std::vector<X509Ptr> certificates;
  const Bio bio = Reading(pem);
  while (X509* certificate = PEM_read_bio_X509(bio.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(certificate, X509_free);
  }
  ERR_clear_error();
  return certificates;
}

KeyPtr ReadKey(std::string_view pem) {
  EVP_PKEY* key = PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, NoPassword, nullptr);
  ERR_clear_error();
  return key == nullptr ? nullptr : KeyPtr(key, EVP_PKEY_free);
}

std::string ToPem(const std::vector<X509Ptr>& certificates) {
  const Bio bio(BIO_new(BIO_s_mem()), BIO_free);
  for (const X509Ptr& certificate : certificates) PEM_write_bio_X509(bio.get(), certificate.get());
  return Written(bio);
}

std::string ToPem(const KeyPtr& key) {
  const Bio bio(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_PrivateKey(bio.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return Written(bio);
}

bool IsIpAddress(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

std::string RandomHex(std::size_t digits) {
  std::string text(digits, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(text.data()), static_cast<int>(digits)) != 1) {
    throw std::runtime_error("the system has no source of random numbers");
  }
  for (char& c : text) c = "0123456789abcdef"[static_cast<unsigned char>(c) & 0xfU];
  return text;
}

}  // namespace kube
