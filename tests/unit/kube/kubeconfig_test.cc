#include "kube/kubeconfig.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace kube {
namespace {

constexpr std::string_view kCluster = "server: 'https://127.0.0.1', certificate-authority: ca.crt";

std::string Text(std::string_view cluster, std::string_view user) {
  return fmt::format(
      "current-context: x\ncontexts: [{{name: x, context: {{cluster: c, user: u}}}}]\n"
      "clusters: [{{name: c, cluster: {{{}}}}}]\nusers: [{{name: u, user: {{{}}}}}]",
      cluster, user);
}

TEST(Kubeconfig, TheFirstFileToDefineANameWinsAndPathsAreRelativeToTheirFile) {
  const std::vector<KubeconfigFile> files = {
      {"/one/config",
       "users: [{name: u, user: {tokenFile: token}}]\n"
       "contexts: [{name: y, context: {cluster: c, namespace: team}}]"},
      {"/two/config", Text(kCluster, "token: second")}};
  const auto current = ParseKubeconfig(files, "");
  ASSERT_TRUE(current) << current.error();
  EXPECT_EQ(current->token.file, "/one/token");
  EXPECT_EQ(current->authority.file, "/two/ca.crt");
  EXPECT_EQ(current->ns, "");
  EXPECT_EQ(ParseKubeconfig(files, "y").value().ns, "team");
  EXPECT_THAT(ParseKubeconfig(files, "z").error(), testing::HasSubstr("no context named \"z\""));
}

TEST(Kubeconfig, RefusalsSayWhatIsWrongAndQuoteNoCredential) {
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "no current-context"},
      {"[1, 2]", "no current-context"},
      {"a: b\ntoken: \"\\SECRET\"", "line 2 is not valid YAML"},
      {std::string(100'000, '['), "not valid YAML"},
      {Text("server: 'http://u:SECRET@127.0.0.1'", ""), "https://"},
      {Text(std::string(kCluster) + ", insecure-skip-tls-verify: true", ""), "always verifies"},
      {Text(std::string(kCluster) + ", proxy-url: 'socks5://127.0.0.1'", ""), "proxy-url"},
      {Text(kCluster, "client-key-data: SECRET!"), "user \"u\": client-key-data is not base64"},
      {Text(kCluster, "client-certificate: a"), "together"},
      {Text(kCluster, "username: admin"), "username is not supported"},
      {Text(kCluster, "exec: {args: [SECRET]}"), "exec needs a command"},
  };
  for (const auto& [text, words] : cases) {
    const auto config = ParseKubeconfig({{"config", text}}, "");
    ASSERT_FALSE(config) << words;
    EXPECT_THAT(config.error(), testing::HasSubstr(words));
    EXPECT_THAT(config.error(), testing::Not(testing::HasSubstr("SECRET")));
  }
}

TEST(Kubeconfig, TakesWhatKubectlTakes) {
  const Config config =
      ParseKubeconfig({{"config", Text("server: 'https://127.0.0.1'",
                                       "token: old, token: new, as: ann, as-groups: [a, b], "
                                       "as-user-extra: {scopes: [x, y]}")}},
                      "")
          .value();
  EXPECT_TRUE(config.authority.Empty());
  EXPECT_EQ(config.token.data, "new");
  EXPECT_EQ(config.as.user, "ann");
  EXPECT_THAT(config.as.groups, testing::ElementsAre("a", "b"));
  EXPECT_THAT(config.as.extra,
              testing::ElementsAre(testing::Pair("scopes", "x"), testing::Pair("scopes", "y")));
}

TEST(Url, ReadsHostsPortsAndPrefixes) {
  EXPECT_EQ(ParseUrl("https://[::1]").value().Origin(), "https://[::1]:443");
  const Url url = ParseUrl("https://a:b@[::1]:6443/k8s/c/").value();
  EXPECT_EQ(std::tie(url.user, url.host, url.port, url.path),
            std::tuple("a:b", "::1", 6443, "/k8s/c"));
  for (const char* bad : {"", "https://", "https://a:0", "https://a:x", "https://::1",
                          "https://a b", "https://a?b", "ftp://a"}) {
    EXPECT_FALSE(ParseUrl(bad)) << bad;
  }
}

}  // namespace
}  // namespace kube
