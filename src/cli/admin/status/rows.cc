#include "cli/admin/status/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/json_writer.h"
#include "cli/admin/common.h"
#include "jobs/registry.h"

namespace admin {
namespace {

using nlohmann::ordered_json;
using Cells = std::vector<std::string>;

std::string OrDash(std::string_view text) { return text.empty() ? "-" : Printable(text); }

std::string_view Mode(const Row& row) {
  return row.report.mode ? quota::ModeName(*row.report.mode) : "";
}

// Such as "cpu 3/4, memory 4224Mi/5632Mi".
std::string UsedOfHeld(const quota::Report& report) {
  std::string text;
  for (const auto& [resource, most] : api::Max(report.used, report.held).Positive()) {
    text += fmt::format("{}{} {}/{}", text.empty() ? "" : ", ", resource,
                        api::FormatAmount(resource, report.used[resource]),
                        api::FormatAmount(resource, report.held[resource]));
  }
  return text;
}

ordered_json Amounts(const api::Resources& resources) {
  ordered_json amounts = ordered_json::object();
  for (const auto& [name, amount] : resources) amounts[name] = api::FormatAmount(name, amount);
  return amounts;
}

Cells CellsOf(const Row& row) {
  const quota::Report& report = row.report;
  return {row.key.ns,
          // The first kind is the usual one.
          row.key.kind == jobs::Kinds().front()
              ? row.key.name
              : fmt::format("{}/{}", row.key.kind->singular, row.key.name),
          OrDash(report.queue), OrDash(Mode(row)), row.state, std::to_string(report.wanted),
          std::to_string(report.granted), std::to_string(report.ready), OrDash(UsedOfHeld(report)),
          OrDash(report.why)};
}

// The ledger does not look at a job outside the queue.
Row UnqueuedRow(const quota::Snapshot& snapshot) {
  Row row{.key = snapshot.key, .state = "unqueued", .report = {.queue = snapshot.job->queue}};
  if (!row.report.queue.empty()) {
    row.report.why = "It began before spark-kueue was installed, or its namespace is not managed";
  }
  for (const auto& pod : snapshot.pods) {
    if (pod->role != api::Role::kExecutor || pod->Finished() || pod->meta.terminating) continue;
    ++row.report.wanted;
    ++row.report.running;
    row.report.ready += pod->ready ? 1 : 0;
  }
  return row;
}

}  // namespace

Row MakeRow(const quota::Snapshot& snapshot, api::Time now) {
  // The ledger tells some things only once they have lasted a moment.
  const quota::Memory memory = quota::Reconcile(snapshot, {}, now - std::chrono::seconds(3)).memory;
  Row row{.key = snapshot.key, .report = quota::Reconcile(snapshot, memory, now).report};
  const quota::Report& report = row.report;
  row.state = quota::StateName(report.state);
  // Shares depend on Workloads that the caller may not see, so they are not worked out here.
  if (report.state == quota::State::kRunning && report.why.empty() &&
      report.wanted > report.granted) {
    row.report.why = "Executors wait for quota; its ExecutorsWaiting event says why";
  }
  const bool holds_nothing = report.held.Positive().empty() && report.used.Positive().empty();
  if (snapshot.job->terminated && holds_nothing) {
    row.state = "finished";
  } else if (report.state == quota::State::kIdle) {
    const bool outside = std::ranges::any_of(
        snapshot.pods, [](const auto& pod) { return !pod->queued && !pod->Finished(); });
    if (outside || !snapshot.job->marked) return UnqueuedRow(snapshot);
    if (report.why.empty()) {
      row.report.why =
          snapshot.job->suspended ? "It is suspended" : "The operator has not made its pods yet";
    }
  }
  return row;
}

std::string ToJson(const Row& row) {
  const quota::Report& report = row.report;
  return api::Dump(ordered_json{{"kind", row.key.kind->name},
                                {"namespace", row.key.ns},
                                {"name", row.key.name},
                                {"queue", report.queue},
                                {"mode", Mode(row)},
                                {"state", row.state},
                                {"executors",
                                 {{"wanted", report.wanted},
                                  {"granted", report.granted},
                                  {"running", report.running},
                                  {"ready", report.ready}}},
                                {"held", Amounts(report.held)},
                                {"used", Amounts(report.used)},
                                {"overdraftPods", report.overdraft},
                                {"why", report.why}});
}

void Table::Print(const std::vector<Row>& rows) {
  if (rows.empty()) return;
  std::vector<Cells> lines;
  if (widths_.empty()) {
    lines.push_back({"NAMESPACE", "NAME", "QUEUE", "MODE", "STATE", "WANTED", "GRANTED", "READY",
                     "USED/HELD", "WHY"});
    widths_.resize(lines.front().size());
  }
  std::ranges::transform(rows, std::back_inserter(lines), CellsOf);
  for (const Cells& cells : lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      widths_[i] = std::max(widths_[i], cells[i].size());
    }
  }
  for (const Cells& cells : lines) {
    for (std::size_t i = with_namespace_ ? 0 : 1; i + 1 < cells.size(); ++i) {
      fmt::print("{:{}}  ", cells[i], widths_[i]);
    }
    fmt::println("{}", cells.back());
  }
}

}  // namespace admin
