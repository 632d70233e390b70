// A kubeconfig: whatever is accepted is reached by https, and nothing throws.
#include "kube/kubeconfig.h"

#include <cstdint>
#include <cstdlib>
#include <string>

namespace {

void Require(bool invariant) {
  if (!invariant) std::abort();
}

void CheckUrl(const kube::Url& url) {
  Require(!url.host.empty() && url.port > 0 && url.port < 65536);
  Require((url.host + url.path).find_first_of(" \r\n?#") == std::string::npos);
  const auto again = kube::ParseUrl(url.Origin() + url.path);
  Require(again && again->host == url.host && again->port == url.port && again->path == url.path);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const kube::KubeconfigFile file{"/folder/config", {reinterpret_cast<const char*>(data), size}};
  if (const auto url = kube::ParseUrl(file.text)) CheckUrl(*url);

  const auto config = kube::ParseKubeconfig({file}, "");
  // The first definition wins, so a second copy of the file changes nothing.
  Require(kube::ParseKubeconfig({file, file}, "").error_or("") == config.error_or(""));
  if (!config) {
    Require(!config.error().empty());
    return 0;
  }
  Require(config->server.scheme == "https");
  Require(config->certificate.Empty() == config->key.Empty());
  Require(config->authority.file.empty() || config->authority.file.starts_with('/'));
  CheckUrl(config->server);
  return 0;
}
