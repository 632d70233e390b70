#include "cli/explain/explain.h"

#include <fmt/format.h>

#include <ranges>

#include "api/names.h"
#include "cli/explain/queues.h"
#include "cli/explain/report.h"
#include "jobs/apache_application/integration.h"
#include "jobs/registry.h"

namespace explain {
namespace {

// Over all clusters, to bound the memory.
constexpr std::size_t kMostWorkersTracked = 1'000'000;

template <typename Item>
void Append(std::vector<Item>& items, std::vector<Item> more) {
  std::ranges::move(more, std::back_inserter(items));
}

void PlaceOnCluster(api::Json application, Inventory& inventory, Report& report) {
  const auto key = apache_application::StandaloneMaster(application);
  ClusterInUse* used = key ? inventory.clusters.Find(key->ns, key->name) : nullptr;
  if (used == nullptr) return;
  const apache_application::Standalone& cluster = used->cluster;
  apache_application::PlacementCheck check =
      apache_application::CheckPlacement(application, cluster);
  Append(report.warnings, std::move(check.warnings));
  Append(report.errors, std::move(check.errors));

  const auto demand = apache_application::ReadDemand(application);
  if (!demand) return;
  const auto workers = static_cast<std::size_t>(cluster.counts.initial);
  const std::size_t tracked = inventory.workers_tracked + workers - used->free.size();
  if (!cluster.worker || workers > apache_application::kMaxPlacedWorkers ||
      tracked > kMostWorkersTracked) {
    report.notes.push_back(fmt::format(
        "no placement: {} has {}", cluster.name,
        cluster.worker ? "too many workers" : "workers whose size depends on their node"));
    return;
  }
  inventory.workers_tracked = tracked;
  used->free.resize(workers, *cluster.worker);
  Placed placed{.cluster = cluster, .demand = *demand, .before = used->free, .after = used->free};
  placed.placement = spark::Place(*demand, cluster.policy, placed.after);
  if (report.errors.empty()) used->free = placed.after;
  report.placed = std::move(placed);
}

Report MakeReport(SparkObject& given, api::Json object, Inventory& inventory,
                  const Options& options) {
  const api::Json metadata = object["metadata"];
  Report report{
      .kind = given.kind,
      .name = metadata[metadata["name"] ? "name" : "generateName"].String(),
      .title = fmt::format("{} ({})", quota::ObjectName(object, *given.kind), given.source),
      .warnings = std::move(given.warnings),
      .errors = std::move(given.errors)};
  if (!metadata["labels"][names::kQueueLabel]) {
    report.notes.push_back(
        fmt::format("it has no label {}, so it would not be queued; this is as if it had one",
                    names::kQueueLabel));
  }
  quota::ExplainedPlan explained = jobs::ExplainPlan(object, *given.kind, options.plan);
  Append(report.warnings, std::move(explained.plan.warnings));
  if (explained.plan.errors.empty()) {
    report.explained = std::move(explained);
    for (auto& [field, text] : CompareWithQueues(metadata, inventory, report)) {
      if (options.refuse_inadmissible_jobs) {
        report.errors.push_back({field, quota::ObjectName(object, *given.kind) + ": " + text});
      } else {
        report.warnings.push_back(std::move(text));
      }
    }
  } else {
    Append(report.errors, std::move(explained.plan.errors));
  }
  if (given.kind == &apache_application::kKind) PlaceOnCluster(object, inventory, report);
  return report;
}

}  // namespace

int Explain(Inventory inventory, const Options& options, std::ostream& out, std::ostream& notes) {
  if (inventory.blank && !inventory.unreadable) {
    // Most likely the command that feeds us has failed.
    notes << "error: the input is empty\n";
    return kUnreadable;
  }
  if (inventory.objects.empty() && !inventory.unreadable) {
    notes << "error: the input holds no SparkApplication or SparkCluster of spark.apache.org\n";
    return kUnreadable;
  }
  bool refused = false;
  for (SparkObject& object : inventory.objects) {
    const auto document = api::JsonDocument::Parse(std::move(object.json));
    if (!document) {
      inventory.unreadable = true;
      notes << fmt::format("{}: error: {}\n", object.source, document.error().message);
      continue;
    }
    const Report report = MakeReport(object, document->Root(), inventory, options);
    refused = refused || !report.errors.empty();
    if (!options.json) {
      out << (&object == inventory.objects.data() ? "" : "\n") << ToText(report);
      continue;
    }
    out << ToJson(report) << '\n';
    for (const std::string& note : report.notes)
      notes << fmt::format("{}: note: {}\n", object.source, note);
  }
  if (inventory.unreadable) return kUnreadable;
  return refused ? kRefused : kAccepted;
}

}  // namespace explain
