// The lines of `status`.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/admin/columns.h"
#include "cli/admin/status/waiting.h"
#include "quota/reconcile.h"

namespace admin {

struct Row {
  api::JobKey key;
  std::string state;
  quota::Report report;
  quota::WorkloadPtr base;  // Of the attempt that the state is of. May be null.
  Wait wait;
  std::string outcome;  // Of a finished job.
};

// REQUIRES: the snapshot has a job.
Row MakeRow(const quota::Snapshot& snapshot, const Outlook& outlook, api::Time now);

// Waiting jobs come last, in the order in which Kueue takes them.
bool ComesBefore(const Row& one, const Row& other);

std::string ToJson(const Row& row);

class Table {
 public:
  // `in_full` adds Kueue's own words to each reason.
  Table(bool with_namespace, bool in_full) : with_namespace_(with_namespace), in_full_(in_full) {}

  // The first call prints the heading too.
  void Print(const std::vector<Row>& rows, api::Time now);

 private:
  bool with_namespace_;
  bool in_full_;
  Columns columns_;
};

}  // namespace admin
