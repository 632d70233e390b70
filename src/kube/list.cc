#include "kube/list.h"

#include "kube/paths.h"

namespace kube {

std::expected<std::string, Error> List(Client& client, const std::string& path,
                                       const std::function<void(api::Json)>& on_item,
                                       const std::stop_token& stop) {
  // A page and its parse tree are in memory together: about 2 MiB for pods.
  const std::string first_page = WithQuery(path, "limit", "100");
  std::string token;
  while (!stop.stop_requested()) {
    const Reply page = client.GetUntil(
        token.empty() ? first_page : WithQuery(first_page, "continue", token), stop);
    if (!page) return std::unexpected(page.error());
    const api::Json metadata = page->Root()["metadata"];
    if (metadata.type() != api::Json::Type::kObject) {
      return std::unexpected(Error{.message = "the reply is not a list"});
    }
    for (const api::Json item : page->Root()["items"].Items()) on_item(item);
    token = metadata["continue"].Text();
    if (token.empty()) return metadata["resourceVersion"].String();
  }
  return std::unexpected(Error{.message = "the list was cancelled"});
}

}  // namespace kube
