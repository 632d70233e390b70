// One document of a manifest or kubeconfig, as kubectl would read it, with the line of every value.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace yaml {

inline constexpr std::size_t kMaxDepth = 64;
inline constexpr std::size_t kMaxValues = 2'000'000;
// What the aliases of one file may stand for, all together.
inline constexpr std::size_t kMaxAliasBytes = std::size_t{16} << 20;

struct ReadError {
  std::size_t line = 0;  // From 1; 0 if it is about the whole file.
  std::string cause;
};

enum class Type : std::uint8_t { kNull, kBool, kInteger, kFloat, kString, kList, kMap };

// The type that YAML 1.1 gives to text without quotes.
Type TypeOfPlain(std::string_view text);

using NodeId = std::uint32_t;

// An alias shares its anchor's node, so nothing is expanded until ToJson.
class Tree {
 public:
  static constexpr NodeId kMissing = 0;  // Reads as null.

  [[nodiscard]] NodeId root() const { return root_; }
  [[nodiscard]] Type type(NodeId node) const { return nodes_[node].type; }
  [[nodiscard]] std::size_t line(NodeId node) const { return nodes_[node].line; }
  // A scalar as it was written; empty for a null.
  [[nodiscard]] std::string_view Text(NodeId node) const;
  [[nodiscard]] bool IsTrue(NodeId node) const;
  // A list's items, or a map's keys and values in turn.
  [[nodiscard]] std::span<const NodeId> Children(NodeId node) const;
  [[nodiscard]] NodeId Member(NodeId map, std::string_view key) const;
  // About the size of its JSON.
  [[nodiscard]] std::size_t Bytes(NodeId node) const { return nodes_[node].bytes; }

  // A key in or below `node` that is set twice. Of two plain keys the tree has the last, as
  // kubectl.
  [[nodiscard]] std::optional<ReadError> Ambiguity(NodeId node) const;
  [[nodiscard]] bool Repeats(NodeId map, std::string_view key) const;

  // The scalars in `as_strings` are written as if they had been in quotes.
  [[nodiscard]] std::string ToJson(NodeId node, const std::set<NodeId>& as_strings = {}) const;

 private:
  friend class TreeBuilder;
  struct Node {
    Type type = Type::kNull;
    std::uint8_t height = 0;
    std::uint32_t line = 0;
    std::uint32_t begin = 0;  // In text_ or children_.
    std::uint32_t size = 0;
    std::uint32_t bytes = 0;
  };

  std::vector<Node> nodes_{Node()};
  std::vector<NodeId> children_;
  std::string text_;
  std::map<NodeId, ReadError> ambiguous_keys_;
  NodeId root_ = kMissing;
};

// Makes Trees from the parse events of one file. After a false, error() says why.
class TreeBuilder {
 public:
  bool Scalar(Type type, std::string_view text, std::size_t line, std::string_view anchor = "");
  // The key `<<` without quotes.
  bool MergeKey(std::size_t line);
  bool Alias(std::string_view anchor, std::size_t line);
  bool Open(Type type, std::size_t line, std::string_view anchor = "");
  bool Close();

  // Ends the document.
  Tree Take();
  [[nodiscard]] const ReadError& error() const { return error_; }

 private:
  struct Collection {
    Tree::Node node;
    std::string anchor;
    std::vector<NodeId> children;
  };

  bool Fail(std::size_t line, std::string cause);
  bool Add(Tree::Node node, std::string_view anchor);
  void Attach(NodeId node);
  bool ResolveKeys(std::vector<NodeId>& members);

  Tree tree_;
  std::vector<Collection> open_;
  std::unordered_map<std::string, NodeId> anchors_;
  std::set<NodeId> merge_keys_;
  std::size_t alias_bytes_ = 0;
  ReadError error_;
};

}  // namespace yaml
