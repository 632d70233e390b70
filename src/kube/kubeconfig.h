// Where the API server is and how to log in, as a kubeconfig says it. No I/O.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/json.h"

namespace kube {

struct Url {
  std::string scheme;
  std::string user;  // With its password, as in "name:secret".
  std::string host;  // An IPv6 address has no brackets.
  int port = 0;
  std::string path;  // Without a final slash.

  // With no user and no path.
  [[nodiscard]] std::string Origin() const;
};

// Of the scheme http or https.
std::optional<Url> ParseUrl(std::string_view text);

// Given in place, or else in a file that may change.
struct Source {
  std::string data;
  std::string file;

  [[nodiscard]] bool Empty() const { return data.empty() && file.empty(); }
};

struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  api::StringMap env;
  std::string install_hint;
  bool wants_cluster = false;
  bool may_prompt = true;
};

struct Impersonation {
  std::string user;  // Empty acts as the credentials' own.
  std::string uid;
  std::vector<std::string> groups;
  std::vector<std::pair<std::string, std::string>> extra;  // A key may come more than once.
};

struct Config {
  Url server;
  std::string tls_server_name;
  std::optional<Url> proxy;
  Source authority;  // If empty, the system's authorities.
  Source certificate;
  Source key;
  Source token;
  std::optional<ExecPlugin> exec;
  Impersonation as;
  std::string ns;
};

struct KubeconfigFile {
  std::string path;  // Relative paths in the file start from its folder.
  std::string text;
};

// The first file to define a name wins. An error never quotes a credential.
std::expected<Config, std::string> ParseKubeconfig(const std::vector<KubeconfigFile>& files,
                                                   std::string context);

}  // namespace kube
