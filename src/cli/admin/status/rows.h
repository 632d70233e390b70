// The lines of `status`.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "quota/reconcile.h"

namespace admin {

struct Row {
  api::JobKey key;
  std::string state;
  quota::Report report;
};

// REQUIRES: the snapshot has a job.
Row MakeRow(const quota::Snapshot& snapshot, api::Time now);

std::string ToJson(const Row& row);

// Columns only ever widen, so that the later rows of a watch line up with the first.
class Table {
 public:
  explicit Table(bool with_namespace) : with_namespace_(with_namespace) {}

  // The first call prints the heading too.
  void Print(const std::vector<Row>& rows);

 private:
  bool with_namespace_;
  std::vector<std::size_t> widths_;
};

}  // namespace admin
