#include "kube/paths.h"

#include <fmt/format.h>

#include <utility>

#include "api/names.h"

namespace kube {
namespace {

std::string Escape(std::string_view text) {
  constexpr std::string_view kHex = "0123456789ABCDEF";
  const bool only_dots = text == "." || text == "..";  // They would name another path.
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
        c == '_' || (c == '.' && !only_dots)) {
      escaped += c;
    } else {
      escaped += {'%', kHex[byte >> 4U], kHex[byte & 0xfU]};
    }
  }
  return escaped;
}

}  // namespace

std::string Resource::Collection(std::string_view ns) const {
  std::string path(root);
  if (!ns.empty()) path += "/namespaces/" + Escape(ns);
  return path.append("/").append(plural);
}

std::string Resource::Object(std::string_view ns, std::string_view name) const {
  // With no name at all, a DELETE would reach the whole collection. No object is called " ".
  return Collection(ns) + '/' + Escape(name.empty() ? " " : name);
}

std::string WithQuery(std::string path, std::string_view key, std::string_view value) {
  path += path.contains('?') ? '&' : '?';
  return std::move(path) + Escape(key) + '=' + Escape(value);
}

std::string WithSelectors(std::string path, std::string_view labels, std::string_view fields) {
  if (!labels.empty()) path = WithQuery(std::move(path), "labelSelector", labels);
  if (!fields.empty()) path = WithQuery(std::move(path), "fieldSelector", fields);
  return path;
}

std::string JobSelector(const api::JobKind& kind) {
  if (!kind.IsPod()) return "";
  return fmt::format("{}={},{}", names::kRoleLabel, kind.driver, kind.name_label);
}

}  // namespace kube
