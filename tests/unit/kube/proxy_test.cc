#include "kube/proxy.h"

#include <gmock/gmock.h>

namespace kube {
namespace {

TEST(ProxyFor, SkipsLoopbackAndWhatNoProxyNames) {
  for (const auto& [server, no_proxy, proxied] : {
           std::tuple{"https://api.example.test", "", true},
           {"https://localhost", "", false},
           {"https://127.0.0.2", "", false},
           {"https://[::1]", "", false},
           {"https://api.example.test", "*", false},
           {"https://API.example.test", "a.test, Example.test", false},
           {"https://api.example.test", "*.example.test", false},
           {"https://example.test", ".example.test", true},
           {"https://api.example.test", "ample.test,,", true},
           {"https://api.example.test:6443", "example.test:6443", false},
           {"https://api.example.test:6443", "example.test:443", true},
           {"https://192.0.2.130", "192.0.2.128/25", false},
           {"https://192.0.2.127", "192.0.2.128/25", true},
           {"https://192.0.2.1", "192.0.2.1/33", true},
           {"https://[2001:db8::1]", "2001:db8::/32", false},
       }) {
    EXPECT_EQ(ProxyFor(*ParseUrl(server), "proxy.test:3128", no_proxy).value().has_value(), proxied)
        << server << " with " << no_proxy;
  }
}

TEST(ProxyFor, TakesOnlyHttpAndQuotesNoPassword) {
  const Url server = *ParseUrl("https://api.example.test");
  EXPECT_EQ(ProxyFor(server, "proxy.test:3128", "").value()->Origin(), "http://proxy.test:3128");
  EXPECT_FALSE(ProxyFor(server, "", "").value());
  EXPECT_THAT(
      ProxyFor(server, "socks5://u:SECRET@proxy.test", "").error(),
      testing::AllOf(testing::HasSubstr("NO_PROXY"), testing::Not(testing::HasSubstr("SECRET"))));
}

}  // namespace
}  // namespace kube
