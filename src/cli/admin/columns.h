// Text in columns, and amounts as the commands show them.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "api/json_writer.h"
#include "api/resources.h"
#include "api/time.h"

namespace admin {

using Cells = std::vector<std::string>;

// Columns only ever widen, so that the later lines of a watch line up with the first.
class Columns {
 public:
  // Each line has as many cells as the first. Those before `from` are left out.
  void Print(const std::vector<Cells>& lines, std::size_t from = 0);
  [[nodiscard]] bool unused() const { return widths_.empty(); }

 private:
  std::vector<std::size_t> widths_;
};

// "45s", "12m", "3h", "2d", as kubectl has ages.
std::string Age(api::Duration time);

api::JsonValue Amounts(const api::Resources& resources);

}  // namespace admin
