#include "yaml/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/json.h"

namespace yaml {
namespace {

using nlohmann::json;

constexpr std::string_view kNulls[] = {"", "~", "null", "Null", "NULL"};
constexpr std::string_view kTrue[] = {"true", "True", "TRUE", "y",  "Y", "yes",
                                      "Yes",  "YES",  "on",   "On", "ON"};
constexpr std::string_view kFalse[] = {"false", "False", "FALSE", "n",   "N",  "no",
                                       "No",    "NO",    "off",   "Off", "OFF"};

// A YAML 1.1 number, such as 1_000, 0x1f, 010 (which is 8) or .5. To kubectl 2.0 is an integer.
std::optional<json> Number(std::string_view written) {
  if (written.empty() || !std::string_view("+-.0123456789").contains(written.front()))
    return std::nullopt;
  std::string stripped(written);
  std::erase(stripped, '_');
  std::string_view text = stripped;
  const int sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || !std::string_view(".0123456789").contains(text.front())) return std::nullopt;

  std::string_view digits = text;
  int base = text.starts_with('0') ? 8 : 10;
  for (const auto& [prefix, its_base] : {std::pair{"0x", 16}, {"0X", 16}, {"0o", 8}, {"0b", 2}}) {
    if (!text.starts_with(prefix)) continue;
    digits.remove_prefix(2);
    base = its_base;
  }
  std::int64_t whole = 0;
  if (const auto read = std::from_chars(digits.begin(), digits.end(), whole, base);
      read.ec == std::errc() && read.ptr == digits.end() && whole >= 0) {
    return json(sign * whole);
  }
  double real = 0;
  if (const auto read = std::from_chars(text.begin(), text.end(), real);
      read.ec == std::errc() && read.ptr == text.end()) {
    const bool is_whole = real < 1e15 && real == std::floor(real);
    return is_whole ? json(sign * static_cast<std::int64_t>(real)) : json(sign * real);
  }
  return std::nullopt;
}

bool IsCollection(Type type) { return type == Type::kList || type == Type::kMap; }

std::string Shown(std::string_view key) { return api::Quote(key.substr(0, 100)); }

json Value(const Tree& tree, NodeId node, const std::set<NodeId>& as_strings) {
  const auto children = tree.Children(node);
  json value;
  switch (as_strings.contains(node) ? Type::kString : tree.type(node)) {
    case Type::kNull:
      break;
    case Type::kBool:
      value = tree.IsTrue(node);
      break;
    case Type::kInteger:
    case Type::kFloat:
      value = *Number(tree.Text(node));
      break;
    case Type::kString:
      value = tree.Text(node);
      break;
    case Type::kList:
      value = json::array();
      for (const NodeId item : children) value.push_back(Value(tree, item, as_strings));
      break;
    case Type::kMap:
      value = json::object();
      for (std::size_t index = 0; index < children.size(); index += 2)
        value[tree.Text(children[index])] = Value(tree, children[index + 1], as_strings);
  }
  return value;
}

}  // namespace

Type TypeOfPlain(std::string_view text) {
  if (std::ranges::contains(kNulls, text)) return Type::kNull;
  if (std::ranges::contains(kTrue, text) || std::ranges::contains(kFalse, text)) return Type::kBool;
  const auto number = Number(text);
  if (!number) return Type::kString;
  return number->is_number_integer() ? Type::kInteger : Type::kFloat;
}

std::string_view Tree::Text(NodeId node) const {
  if (IsCollection(type(node)) || type(node) == Type::kNull) return "";
  return std::string_view(text_).substr(nodes_[node].begin, nodes_[node].size);
}

std::span<const NodeId> Tree::Children(NodeId node) const {
  if (!IsCollection(type(node))) return {};
  return std::span(children_).subspan(nodes_[node].begin, nodes_[node].size);
}

NodeId Tree::Member(NodeId map, std::string_view key) const {
  if (type(map) != Type::kMap) return kMissing;
  const auto children = Children(map);
  for (std::size_t index = 0; index < children.size(); index += 2) {
    if (Text(children[index]) == key) return children[index + 1];
  }
  return kMissing;
}

bool Tree::IsTrue(NodeId node) const {
  return type(node) == Type::kBool && std::ranges::contains(kTrue, Text(node));
}

std::optional<ReadError> Tree::Ambiguity(NodeId node) const {
  if (ambiguous_keys_.empty()) return std::nullopt;
  if (const auto own = ambiguous_keys_.find(node); own != ambiguous_keys_.end()) return own->second;
  for (const NodeId child : Children(node)) {
    if (auto below = Ambiguity(child)) return below;
  }
  return std::nullopt;
}

bool Tree::Repeats(NodeId map, std::string_view key) const {
  return std::ranges::any_of(Children(map), [&](NodeId child) {
    return ambiguous_keys_.contains(child) && Text(child) == key;
  });
}

std::string Tree::ToJson(NodeId node, const std::set<NodeId>& as_strings) const {
  return Value(*this, node, as_strings)
      .dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
}

bool TreeBuilder::Fail(std::size_t line, std::string cause) {
  error_ = {line, std::move(cause)};
  return false;
}

void TreeBuilder::Attach(NodeId node) {
  if (open_.empty()) {
    tree_.root_ = node;
    return;
  }
  Collection& parent = open_.back();
  parent.children.push_back(node);
  parent.node.bytes += tree_.nodes_[node].bytes;
  parent.node.height = std::max(parent.node.height, tree_.nodes_[node].height);
}

bool TreeBuilder::Add(Tree::Node node, std::string_view anchor) {
  if (tree_.nodes_.size() > kMaxValues) {
    return Fail(node.line,
                fmt::format("the document has more than {} values; split it", kMaxValues));
  }
  const auto id = static_cast<NodeId>(tree_.nodes_.size());
  tree_.nodes_.push_back(node);
  if (!anchor.empty()) anchors_[std::string(anchor)] = id;
  Attach(id);
  return true;
}

bool TreeBuilder::Scalar(Type type, std::string_view text, std::size_t line,
                         std::string_view anchor) {
  const auto size = static_cast<std::uint32_t>(text.size());
  const auto begin = static_cast<std::uint32_t>(tree_.text_.size());
  tree_.text_ += text;
  return Add({.type = type,
              .line = static_cast<std::uint32_t>(line),
              .begin = begin,
              .size = size,
              .bytes = size + 3},
             anchor);
}

bool TreeBuilder::MergeKey(std::size_t line) {
  merge_keys_.insert(static_cast<NodeId>(tree_.nodes_.size()));
  return Scalar(Type::kString, "<<", line);
}

bool TreeBuilder::Alias(std::string_view anchor, std::size_t line) {
  const auto found = anchors_.find(std::string(anchor));
  if (found == anchors_.end()) {
    return Fail(line, fmt::format("the alias *{} has no anchor that ends above it in this document",
                                  anchor.substr(0, 100)));
  }
  const Tree::Node& node = tree_.nodes_[found->second];
  alias_bytes_ += node.bytes;
  if (alias_bytes_ > kMaxAliasBytes) {
    return Fail(line, fmt::format("aliases expand to more than {} MiB", kMaxAliasBytes >> 20));
  }
  if (open_.size() + node.height > kMaxDepth) {
    return Fail(line, fmt::format("with this alias it nests deeper than {} levels", kMaxDepth));
  }
  Attach(found->second);
  return true;
}

bool TreeBuilder::Open(Type type, std::size_t line, std::string_view anchor) {
  if (open_.size() == kMaxDepth)
    return Fail(line, fmt::format("it nests deeper than {} levels", kMaxDepth));
  open_.push_back({.node = {.type = type, .line = static_cast<std::uint32_t>(line), .bytes = 3},
                   .anchor = std::string(anchor)});
  return true;
}

// Keeps the last of duplicate keys, and replaces each merge key by the members that it brings.
bool TreeBuilder::ResolveKeys(std::vector<NodeId>& members) {
  std::unordered_map<std::string_view, std::size_t> places;
  std::vector<NodeId> resolved;
  NodeId merge_key = Tree::kMissing;
  NodeId merged = Tree::kMissing;
  for (std::size_t index = 0; index < members.size(); index += 2) {
    const NodeId key = members[index];
    if (IsCollection(tree_.type(key))) {
      return Fail(tree_.line(key), "a key is a list or a map; put text such as {{NAME}} in quotes");
    }
    if (merge_keys_.contains(key)) {
      if (merge_key != Tree::kMissing)
        return Fail(tree_.line(key), "a map has << twice; give one << a list of maps");
      merge_key = key;
      merged = members[index + 1];
    } else if (const auto [place, fresh] = places.emplace(tree_.Text(key), resolved.size());
               fresh) {
      resolved.insert(resolved.end(), {key, members[index + 1]});
    } else {
      const NodeId first = resolved[place->second];
      tree_.ambiguous_keys_[first] = {tree_.line(key),
                                      fmt::format("duplicate key {}, first on line {}; remove one",
                                                  Shown(tree_.Text(key)), tree_.line(first))};
      resolved[place->second + 1] = members[index + 1];
    }
  }
  members = std::move(resolved);
  if (merge_key == Tree::kMissing) return true;

  const std::size_t own = members.size();
  for (const NodeId source : tree_.type(merged) == Type::kList
                                 ? tree_.Children(merged)
                                 : std::span<const NodeId>(&merged, 1)) {
    if (tree_.type(source) != Type::kMap)
      return Fail(tree_.line(merge_key), "<< takes a map, or a list of maps");
    const auto brought = tree_.Children(source);
    for (std::size_t index = 0; index < brought.size(); index += 2) {
      const std::string_view name = tree_.Text(brought[index]);
      const auto [place, fresh] = places.emplace(name, members.size());
      if (fresh) {
        members.insert(members.end(), {brought[index], brought[index + 1]});
      } else if (place->second < own && members[place->second] < merge_key) {
        tree_.ambiguous_keys_[members[place->second]] = {
            tree_.line(merge_key),
            fmt::format("{} is set above this <<, which sets it too. YAML keeps the first and "
                        "kubectl the second; move << to the top of its map",
                        Shown(name))};
        members[place->second + 1] = brought[index + 1];
      }
    }
  }
  return true;
}

bool TreeBuilder::Close() {
  Collection closed = std::move(open_.back());
  open_.pop_back();
  if (closed.node.type == Type::kMap && !ResolveKeys(closed.children)) return false;
  ++closed.node.height;
  closed.node.begin = static_cast<std::uint32_t>(tree_.children_.size());
  closed.node.size = static_cast<std::uint32_t>(closed.children.size());
  tree_.children_.insert(tree_.children_.end(), closed.children.begin(), closed.children.end());
  return Add(closed.node, closed.anchor);
}

Tree TreeBuilder::Take() {
  anchors_ = decltype(anchors_)();
  merge_keys_.clear();
  return std::exchange(tree_, Tree());
}

}  // namespace yaml
