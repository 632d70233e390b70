#include "kube/proxy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

#include "api/strings.h"

namespace kube {
namespace {

std::string Folded(std::string_view text) {
  std::string folded;
  for (const unsigned char c : text) {
    if (c != ' ') folded += static_cast<char>(std::tolower(c));
  }
  return folded;
}

// Whether `host` is an address in `block`, such as "10.0.0.0/8" or "::1".
bool IsIn(const std::string& host, const std::string& block) {
  const int family = host.contains(':') ? AF_INET6 : AF_INET;
  const std::size_t width = family == AF_INET6 ? 128 : 32;
  const std::size_t slash = block.find('/');
  const auto bits = slash == std::string::npos
                        ? width
                        : api::ParseCount<std::size_t>(std::string_view(block).substr(slash + 1));
  std::array<unsigned char, 16> address{};
  std::array<unsigned char, 16> network{};
  if (!bits || *bits > width || inet_pton(family, host.c_str(), address.data()) != 1 ||
      inet_pton(family, block.substr(0, slash).c_str(), network.data()) != 1) {
    return false;
  }
  return std::ranges::all_of(std::views::iota(std::size_t{0}, *bits), [&](std::size_t bit) {
    return ((address[bit / 8] ^ network[bit / 8]) & (0x80U >> (bit % 8))) == 0;
  });
}

bool Matches(const std::string& host, int port, std::string entry) {
  if (entry == "*" || IsIn(host, entry)) return true;
  if (const std::string own = ":" + std::to_string(port); entry.ends_with(own))
    entry.resize(entry.size() - own.size());
  if (entry.starts_with("*.")) entry.erase(0, 1);
  if (entry.empty()) return false;
  // With a dot in front, it means only the names below.
  if (entry.starts_with('.')) return host.ends_with(entry);
  return entry == host || entry == '[' + host + ']' || host.ends_with('.' + entry);
}

}  // namespace

std::expected<std::optional<Url>, std::string> ProxyFor(const Url& server,
                                                        const std::string& https_proxy,
                                                        std::string_view no_proxy) {
  const std::string host = Folded(server.host);
  const auto exempts = [&](auto entry) {
    return Matches(host, server.port, Folded(std::string_view(entry)));
  };
  if (https_proxy.empty() || host == "localhost" || IsIn(host, "127.0.0.0/8") ||
      IsIn(host, "::1") || std::ranges::any_of(std::views::split(no_proxy, ','), exempts)) {
    return std::nullopt;
  }
  auto proxy = ParseUrl(https_proxy.contains("://") ? https_proxy : "http://" + https_proxy);
  if (proxy && proxy->scheme == "http") return proxy;
  return std::unexpected(
      "HTTPS_PROXY must be an http:// address; correct it, or add the API server to NO_PROXY");
}

}  // namespace kube
