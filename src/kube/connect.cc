#include "kube/connect.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <utility>
#include <vector>

#include "kube/files.h"
#include "kube/kubeconfig.h"
#include "kube/pool.h"
#include "kube/proxy.h"
#include "kube/rest_client.h"

namespace kube {
namespace {

const std::string kServiceAccount = "/var/run/secrets/kubernetes.io/serviceaccount/";

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string Either(const char* name, const char* other) {
  return Variable(Variable(name).empty() ? other : name);
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::expected<Config, std::string> FromServiceAccount() {
  const std::string host = Variable("KUBERNETES_SERVICE_HOST");
  const auto server =
      ParseUrl(fmt::format("https://{}:{}", host.contains(':') ? '[' + host + ']' : host,
                           Variable("KUBERNETES_SERVICE_PORT")));
  if (!server) {
    return std::unexpected("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are no address");
  }
  std::string ns = ReadFile(kServiceAccount + "namespace").value_or("");
  ns.erase(ns.find_last_not_of('\n') + 1);
  return Config{.server = *server,
                .authority = {.file = kServiceAccount + "ca.crt"},
                .token = {.file = kServiceAccount + "token"},
                .ns = std::move(ns)};
}

std::expected<Config, std::string> FromKubeconfig(const ConnectOptions& options) {
  std::vector<std::string> paths;
  if (options.kubeconfig.empty()) {
    std::string list = Variable("KUBECONFIG");
    if (list.empty()) list = Variable("HOME") + "/.kube/config";
    std::istringstream parts(list);
    for (std::string path; std::getline(parts, path, ':');) {
      if (Exists(path)) paths.push_back(path);
    }
    if (paths.empty()) {
      return std::unexpected(
          fmt::format("there is no kubeconfig at {}; pass --kubeconfig or set KUBECONFIG", list));
    }
  } else {
    paths.push_back(options.kubeconfig);
  }
  std::vector<KubeconfigFile> files;
  for (const std::string& path : paths) {
    auto text = ReadFile(path);
    if (!text) return std::unexpected(text.error());
    files.push_back({.path = path, .text = std::move(*text)});
  }
  auto config = ParseKubeconfig(files, options.context);
  if (!config || config->proxy) return config;
  const auto proxy = ProxyFor(config->server, Either("HTTPS_PROXY", "https_proxy"),
                              Either("NO_PROXY", "no_proxy"));
  if (!proxy) return std::unexpected(proxy.error());
  config->proxy = *proxy;
  return config;
}

std::expected<void, std::string> Impersonate(const ConnectOptions& options, Impersonation& as) {
  if (!options.as_user.empty()) as.user = options.as_user;
  if (!options.as_uid.empty()) as.uid = options.as_uid;
  if (!options.as_groups.empty()) as.groups = options.as_groups;
  std::string all = as.uid;
  for (const std::string& group : as.groups) all += group;
  for (const auto& [key, value] : as.extra) all.append(key).append(value);
  if (as.user.empty() && !all.empty())
    return std::unexpected("to impersonate a group or uid, also name a user with --as");
  if (std::ranges::any_of(all + as.user, [](unsigned char c) { return c < ' ' || c == 0x7f; }))
    return std::unexpected("a name to impersonate has characters that a header cannot carry");
  return {};
}

}  // namespace

std::expected<Cluster, std::string> Connect(const ConnectOptions& options) {
  // OpenSSL writes to sockets without MSG_NOSIGNAL.
  std::signal(SIGPIPE, SIG_IGN);
  const bool in_pod =
      options.kubeconfig.empty() && options.context.empty() && Variable("KUBECONFIG").empty() &&
      !Variable("KUBERNETES_SERVICE_HOST").empty() && Exists(kServiceAccount + "token");
  auto config = in_pod ? FromServiceAccount() : FromKubeconfig(options);
  if (!config) return std::unexpected(config.error());
  if (const auto set = Impersonate(options, config->as); !set) return std::unexpected(set.error());
  auto transport = MakePool(*config);
  if (!transport) return std::unexpected(transport.error());
  return Cluster{.client = MakeClient(std::move(*transport)),
                 .ns = config->ns,
                 .server = config->server.Origin() + config->server.path,
                 .in_pod = in_pod};
}

}  // namespace kube
