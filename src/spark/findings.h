// What is wrong with one object, collected so that the user sees every fault at once.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace spark {

struct Problem {
  std::string field;    // The key in full, or both keys where two conflict.
  std::string message;  // Names the object, the key, the value and the fix.

  bool operator==(const Problem&) const = default;
};

// Messages end up in events and admission responses, so each is one line, and their number and
// length are bounded. Repeats are dropped.
class Findings {
 public:
  static constexpr std::size_t kMaxErrors = 20;
  static constexpr std::size_t kMaxWarnings = 10;
  static constexpr std::size_t kMaxLength = 700;

  // `object` starts every error: "<kind> team-a/etl".
  explicit Findings(std::string_view object);

  void Refuse(std::string_view field, std::string_view text);
  void Warn(std::string_view text);

  // How often Refuse was called. A check that would only repeat an earlier fault looks here.
  [[nodiscard]] std::size_t refusals() const { return refusals_; }

  // The last message says so if others were left out.
  [[nodiscard]] std::vector<Problem> TakeErrors();
  [[nodiscard]] std::vector<std::string> TakeWarnings();

 private:
  std::string object_;
  std::vector<Problem> errors_;
  std::vector<std::string> warnings_;
  std::size_t refusals_ = 0;
  bool more_errors_ = false;
  bool more_warnings_ = false;
};

// At most about `limit` bytes of valid UTF-8 `text`, with no control characters.
std::string OneLine(std::string_view text, std::size_t limit = 160);
// A user's value for a message: shortened and in quotes.
std::string Shown(std::string_view value);

}  // namespace spark
