// Text that many cached objects repeat, stored once.
#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>

namespace api {

// Stands in for a constant std::string.
class SharedText {
 public:
  SharedText() = default;
  template <std::convertible_to<std::string_view> Text>
  SharedText(const Text& text) : text_(Share(text)) {}

  [[nodiscard]] const std::string& str() const;
  operator const std::string&() const { return str(); }
  [[nodiscard]] bool empty() const { return text_ == nullptr; }

  bool operator==(const SharedText&) const = default;
  bool operator==(const std::string& other) const { return str() == other; }

 private:
  static std::shared_ptr<const std::string> Share(std::string_view text);

  std::shared_ptr<const std::string> text_;  // Equal texts have equal pointers. Null if empty.
};

}  // namespace api
