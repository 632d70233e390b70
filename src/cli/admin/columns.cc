#include "cli/admin/columns.h"

#include <fmt/format.h>

#include <algorithm>

namespace admin {

void Columns::Print(const std::vector<Cells>& lines, std::size_t from) {
  for (const Cells& cells : lines) {
    widths_.resize(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i)
      widths_[i] = std::max(widths_[i], cells[i].size());
  }
  for (const Cells& cells : lines) {
    std::string line;
    for (std::size_t i = from; i < cells.size(); ++i)
      line += fmt::format("{:{}}  ", cells[i], widths_[i]);
    fmt::println("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string Age(api::Duration time) {
  using namespace std::chrono_literals;
  if (time < 2min) return fmt::format("{}s", std::max(time, api::Duration()) / 1s);
  if (time < 3h) return fmt::format("{}m", time / 1min);
  return time < 48h ? fmt::format("{}h", time / 1h) : fmt::format("{}d", time / 24h);
}

api::JsonValue Amounts(const api::Resources& resources) {
  api::JsonValue amounts = api::JsonValue::object();
  for (const auto& [name, amount] : resources) amounts[name] = api::FormatAmount(name, amount);
  return amounts;
}

}  // namespace admin
