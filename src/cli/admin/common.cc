#include "cli/admin/common.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "kube/list.h"

namespace admin {

Result ForEach(kube::Client& client, const std::string& path,
               const std::function<void(api::Json)>& on_item) {
  const auto listed = kube::List(client, path, on_item);
  if (listed || listed.error().NotFound()) return {};
  return std::unexpected(listed.error());
}

std::optional<std::string> FindInstall(kube::Client& client) {
  const kube::Reply binding = client.Get(kClusterRoleBindings.Object("", kName));
  if (!binding) return std::nullopt;
  for (const api::Json subject : binding->Root()["subjects"].Items()) {
    if (subject["kind"].Text() == "ServiceAccount" && subject["name"].Text() == kName) {
      return subject["namespace"].String();
    }
  }
  return std::nullopt;
}

api::Time Now() { return std::chrono::floor<api::Duration>(std::chrono::system_clock::now()); }

std::string Printable(std::string_view text) {
  std::string printable(text);
  std::ranges::replace_if(printable, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return printable;
}

int CannotRun(std::string_view message) {
  fmt::println(stderr, "spark-kueue: {}", Printable(message));
  return kCannotRun;
}

}  // namespace admin
