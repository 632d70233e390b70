#include "api/shared_text.h"

#include "api/intern_table.h"

namespace api {

const std::string& SharedText::str() const {
  static const std::string kEmpty;
  return text_ ? *text_ : kEmpty;
}

std::shared_ptr<const std::string> SharedText::Share(std::string_view text) {
  static InternTable<std::string> table;
  if (text.empty()) return nullptr;
  return table.Share(
      std::hash<std::string_view>()(text),
      [text](const std::string& known) { return known == text; },
      [text] { return std::string(text); });
}

}  // namespace api
