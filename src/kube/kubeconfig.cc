#include "kube/kubeconfig.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <deque>
#include <filesystem>
#include <utility>

#include "kube/encoding.h"
#include "yaml/documents.h"

namespace kube {
namespace {

using Problem = std::unexpected<std::string>;

// A mapping in one file. Like api::Json, it reads anything missing or mistyped as empty.
class Section {
 public:
  Section(const yaml::Tree& tree, yaml::NodeId node, std::string_view file)
      : tree_(&tree), node_(node), file_(file) {}

  Section operator[](std::string_view key) const { return At(tree_->Member(node_, key)); }
  [[nodiscard]] bool Given() const { return tree_->type(node_) != yaml::Type::kNull; }
  [[nodiscard]] std::string Text() const { return std::string(tree_->Text(node_)); }
  [[nodiscard]] bool IsTrue() const { return tree_->IsTrue(node_); }
  [[nodiscard]] std::string Path() const {
    return Text().empty() ? "" : (std::filesystem::path(file_).parent_path() / Text()).string();
  }
  [[nodiscard]] std::vector<Section> Items() const { return Children(yaml::Type::kList); }
  [[nodiscard]] std::vector<Section> KeysAndValues() const { return Children(yaml::Type::kMap); }

 private:
  [[nodiscard]] Section At(yaml::NodeId node) const { return {*tree_, node, file_}; }
  [[nodiscard]] std::vector<Section> Children(yaml::Type of) const {
    std::vector<Section> children;
    if (tree_->type(node_) != of) return children;
    for (const yaml::NodeId child : tree_->Children(node_)) children.push_back(At(child));
    return children;
  }

  const yaml::Tree* tree_;
  yaml::NodeId node_;
  std::string_view file_;
};

std::expected<Section, std::string> Find(const std::vector<Section>& files, const char* kind,
                                         const std::string& name) {
  for (const Section& file : files) {
    for (const Section& item : file[std::string(kind) + 's'].Items()) {
      if (item["name"].Text() == name) return item[kind];
    }
  }
  return Problem(fmt::format("the kubeconfig has no {} named {}; see `kubectl config view`", kind,
                             api::Quote(name)));
}

std::expected<void, std::string> ReadSource(const Section& section, const std::string& key,
                                            Source& source) {
  auto data = DecodeBase64(section[key + "-data"].Text());
  if (!data) return Problem(key + "-data is not base64");
  source.data = std::move(*data);
  if (source.data.empty()) source.file = section[key].Path();
  return {};
}

std::expected<void, std::string> ReadCluster(const Section& cluster, Config& config) {
  const auto server = ParseUrl(cluster["server"].Text());
  if (!server || server->scheme != "https") return Problem("server must be an https:// address");
  config.server = *server;
  config.tls_server_name = cluster["tls-server-name"].Text();
  if (const std::string proxy = cluster["proxy-url"].Text(); !proxy.empty()) {
    config.proxy = ParseUrl(proxy);
    if (!config.proxy || config.proxy->scheme != "http") {
      return Problem("proxy-url must be an http:// address");
    }
  }
  if (auto read = ReadSource(cluster, "certificate-authority", config.authority); !read) {
    return read;
  }
  if (cluster["insecure-skip-tls-verify"].IsTrue()) {
    return Problem(
        "insecure-skip-tls-verify is true, but spark-kueue always verifies the server; replace it "
        "with certificate-authority");
  }
  return {};
}

ExecPlugin ReadExec(const Section& exec) {
  const Section command = exec["command"];
  ExecPlugin plugin{.api_version = exec["apiVersion"].Text(),
                    .command = command.Text().contains('/') ? command.Path() : command.Text(),
                    .install_hint = exec["installHint"].Text(),
                    .wants_cluster = exec["provideClusterInfo"].IsTrue(),
                    .may_prompt = exec["interactiveMode"].Text() != "Never"};
  for (const Section& arg : exec["args"].Items()) plugin.args.push_back(arg.Text());
  for (const Section& variable : exec["env"].Items()) {
    plugin.env[variable["name"].Text()] = variable["value"].Text();
  }
  return plugin;
}

Impersonation ReadImpersonation(const Section& user) {
  Impersonation as{.user = user["as"].Text(), .uid = user["as-uid"].Text()};
  for (const Section& group : user["as-groups"].Items()) as.groups.push_back(group.Text());
  const std::vector<Section> extra = user["as-user-extra"].KeysAndValues();
  for (std::size_t index = 0; index < extra.size(); index += 2) {
    for (const Section& value : extra[index + 1].Items())
      as.extra.emplace_back(extra[index].Text(), value.Text());
  }
  return as;
}

std::expected<void, std::string> ReadUser(const Section& user, Config& config) {
  for (const char* key : {"auth-provider", "username"}) {
    if (!user[key].Given()) continue;
    return Problem(
        fmt::format("{} is not supported; use a token, a client certificate or exec", key));
  }
  if (auto read = ReadSource(user, "client-certificate", config.certificate); !read) return read;
  if (auto read = ReadSource(user, "client-key", config.key); !read) return read;
  if (config.certificate.Empty() != config.key.Empty()) {
    return Problem("client-certificate and client-key must be given together");
  }
  config.as = ReadImpersonation(user);
  config.token.file = user["tokenFile"].Path();
  if (config.token.file.empty()) config.token.data = user["token"].Text();
  if (user["exec"].Given()) {
    config.exec = ReadExec(user["exec"]);
    if (config.exec->command.empty() || config.exec->api_version.empty()) {
      return Problem("exec needs a command and an apiVersion");
    }
  }
  return {};
}

}  // namespace

std::string Url::Origin() const {
  return fmt::format("{}://{}:{}", scheme, host.contains(':') ? '[' + host + ']' : host, port);
}

std::optional<Url> ParseUrl(std::string_view text) {
  const auto unusual = [](char c) { return c <= ' ' || c > '~' || c == '?' || c == '#'; };
  const bool secure = text.starts_with("https://");
  if ((!secure && !text.starts_with("http://")) || std::ranges::any_of(text, unusual)) return {};
  Url url{.scheme = secure ? "https" : "http", .port = secure ? 443 : 80};
  text.remove_prefix(url.scheme.size() + 3);

  std::string_view host = text.substr(0, text.find('/'));
  url.path = text.substr(host.size());
  while (url.path.ends_with('/')) url.path.pop_back();
  if (const std::size_t at = host.rfind('@'); at != std::string_view::npos) {
    url.user = host.substr(0, at);
    host.remove_prefix(at + 1);
  }
  if (const std::size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    const auto [end, error] = std::from_chars(host.begin() + colon + 1, host.end(), url.port);
    if (error != std::errc() || end != host.end() || url.port < 1 || url.port > 65535) return {};
    host = host.substr(0, colon);
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  url.host = bracketed ? host.substr(1, host.size() - 2) : host;
  if (url.host.empty() || url.host.find_first_of(bracketed ? "[]" : "[]:") != std::string::npos) {
    return {};
  }
  return url;
}

std::expected<Config, std::string> ParseKubeconfig(const std::vector<KubeconfigFile>& files,
                                                   std::string context) {
  std::deque<yaml::Tree> trees;
  std::vector<Section> roots;
  for (const KubeconfigFile& file : files) {
    yaml::Tree& tree = trees.emplace_back();
    const auto error = yaml::ReadDocuments(file.text, [&](const yaml::Tree& document) {
      if (tree.type(tree.root()) == yaml::Type::kNull) tree = document;
    });
    // The cause may quote the text.
    if (error) return Problem(fmt::format("{}: line {} is not valid YAML", file.path, error->line));
    roots.emplace_back(tree, tree.root(), file.path);
    if (context.empty()) context = roots.back()["current-context"].Text();
  }
  if (context.empty()) return Problem("the kubeconfig has no current-context; pass --context");
  const auto chosen = Find(roots, "context", context);
  if (!chosen) return Problem(chosen.error());

  Config config{.ns = (*chosen)["namespace"].Text()};
  for (const auto& [kind, read] :
       {std::pair("cluster", &ReadCluster), std::pair("user", &ReadUser)}) {
    const std::string name = (*chosen)[kind].Text();
    if (name.empty() && read == &ReadUser) continue;
    const auto section = Find(roots, kind, name);
    if (!section) return Problem(section.error());
    if (const auto done = read(*section, config); !done) {
      return Problem(fmt::format("kubeconfig {} {}: {}", kind, api::Quote(name), done.error()));
    }
  }
  return config;
}

}  // namespace kube
