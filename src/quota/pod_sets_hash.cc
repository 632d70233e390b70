#include "quota/pod_sets_hash.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/hash.h"
#include "api/names.h"
#include "api/resources.h"

namespace quota {
namespace {

using Type = api::Json::Type;

void WriteText(std::string_view text, std::string& out) {
  // With its length, so that no text can pass for structure.
  const fmt::format_int length(text.size());
  for (const char digit : std::string_view(length.data(), length.size())) out += digit;
  (out += ':') += text;
}

bool WriteResources(api::Json quantities, std::string& out) {
  api::Resources resources = api::DecodeResources(quantities);
  resources.Erase(names::kDriversResource);  // The patch that adds the hash may add this too.
  for (const auto& [resource, amount] : resources) {
    WriteText(resource, out);
    WriteText(fmt::format_int(amount).c_str(), out);
  }
  return !resources.empty();
}

bool Write(api::Json value, std::string& out);

bool WriteObject(api::Json object, std::string& out, std::string_view skip = {}) {
  auto members = object.Members();
  std::ranges::sort(members, {}, [](const auto& member) { return member.first; });
  const std::size_t empty = (out += '{').size();
  for (const auto& [key, value] : members) {
    if (key == skip) continue;
    const std::size_t before = out.size();
    WriteText(key, out);
    if ((key == "requests" || key == "limits" || key == "overhead") && value.Size() > 0) {
      if (!WriteResources(value, out)) out.resize(before);
    } else if (!Write(value, out)) {
      out.resize(before);
    }
  }
  return (out += '}').size() > empty + 1;
}

// False for a value that a Go client would leave out.
bool Write(api::Json value, std::string& out) {
  switch (value.type()) {
    case Type::kObject:
      return WriteObject(value, out);
    case Type::kArray:
      out += '[';
      for (std::size_t index = 0; index < value.Size(); ++index) Write(value.At(index), out);
      out += ']';
      return value.Size() > 0;
    case Type::kString:
      WriteText(value.Text(), out);
      return !value.Text().empty();
    default:
      out += value.Dump() + ',';
      return value.type() == Type::kNumber || value.IsTrue();
  }
}

}  // namespace

std::string PodSetsHash(api::Json pod_sets, std::string_view ready_executors, std::size_t index,
                        std::int64_t count) {
  std::string canonical;
  canonical.reserve(4096);
  WriteText(ready_executors, canonical);
  for (std::size_t each = 0; each < pod_sets.Size(); ++each) {
    const api::Json pod_set = pod_sets.At(each);
    WriteText(
        fmt::format_int(each == index ? count : pod_set["count"].Integer().value_or(1)).c_str(),
        canonical);
    WriteObject(pod_set, canonical, "count");
  }
  return api::HexDigest(canonical);
}

std::string PodSetsHash(api::Json pod_sets, std::string_view ready_executors) {
  return PodSetsHash(pod_sets, ready_executors, pod_sets.Size(), 0);
}

}  // namespace quota
