#include <fmt/format.h>

#include <algorithm>

#include "api/quantity.h"
#include "cli/explain/report.h"

namespace explain {
namespace {

using spark::Demand;
using spark::Room;

constexpr std::int64_t kMostCoresDrawn = 48;
constexpr std::int64_t kMostCoresTried = 256;

// "xx[##][##]....": earlier applications' cores, this one's executors, and free cores.
std::string DrawWorker(const Placed& placed, std::size_t index) {
  const std::int64_t all = placed.cluster.worker->cores;
  const std::int64_t executors = placed.placement.executors_per_worker[index];
  const std::int64_t each =
      executors == 0 ? 0 : placed.placement.cores_per_worker[index] / executors;
  const Room& left = placed.after[index];
  const auto run = [](std::int64_t length, char c) {
    return std::string(static_cast<std::size_t>(length), c);
  };
  std::string drawing = fmt::format("{} x [{}]", executors, Count(each, "core"));
  if (all <= kMostCoresDrawn) {
    drawing = run(all - placed.before[index].cores, 'x');
    for (std::int64_t count = 0; count < executors; ++count) drawing += '[' + run(each, '#') + ']';
    drawing += run(left.cores, '.');
  }
  return fmt::format("{}  {} and {} free", drawing, Count(left.cores, "core"),
                     api::FormatBytes(left.memory_mib << 20));
}

// Neighbours that look the same share a line.
void DrawWorkers(const Placed& placed, std::vector<std::string>& lines) {
  for (std::size_t first = 0; first < placed.after.size();) {
    const std::string drawing = DrawWorker(placed, first);
    std::size_t last = first;
    while (last + 1 < placed.after.size() && DrawWorker(placed, last + 1) == drawing) ++last;
    lines.push_back(fmt::format(
        "  {:<14} {}",
        first == last ? fmt::format("worker {}", first) : fmt::format("workers {}-{}", first, last),
        drawing));
    first = last + 1;
  }
}

std::optional<std::int64_t> Budget(const Placed& placed) {
  return placed.demand.max_cores ? placed.demand.max_cores : placed.cluster.policy.default_cores;
}

std::int64_t FreeCores(const std::vector<Room>& workers) {
  std::int64_t cores = 0;
  for (const Room& worker : workers) cores += worker.cores;
  return cores;
}

std::int64_t CoresWith(const Placed& placed, const Demand& demand) {
  std::vector<Room> workers = placed.before;
  return spark::Place(demand, placed.cluster.policy, workers).cores;
}

// What stops a further executor on the worker that has the most cores left.
std::string_view Scarcest(const Placed& placed) {
  const Room& worker = *std::ranges::max_element(placed.after, {}, &Room::cores);
  return spark::CapacityOf(worker, placed.demand.executor).limited_by;
}

// The executor size nearest to the present one that takes all `wanted` cores.
std::optional<std::string> SuggestExecutor(const Placed& placed, std::int64_t wanted) {
  const Room& executor = placed.demand.executor;
  const Room& largest = *std::ranges::max_element(placed.before, {}, &Room::cores);
  const std::int64_t most = std::min(largest.cores, kMostCoresTried);
  const std::int64_t now =
      std::clamp<std::int64_t>(executor.cores == 0 ? most : executor.cores, 1, most);
  // Change the cores alone if that is enough. Otherwise shrink the memory to match.
  for (const bool shrink : {false, true}) {
    for (std::int64_t step = 0; step < 2 * most; ++step) {
      Demand demand = placed.demand;
      Room& trial = demand.executor;
      trial.cores = step % 2 == 0 ? now + step / 2 : now - (step + 1) / 2;
      if (trial.cores < 1 || trial.cores > most) continue;
      if (shrink)
        trial.memory_mib =
            std::min(trial.memory_mib, largest.memory_mib / (largest.cores / trial.cores));
      if ((shrink && trial.memory_mib < spark::kSmallestHeapMib) ||
          CoresWith(placed, demand) != wanted)
        continue;
      std::string settings =
          trial.cores == executor.cores ? "" : fmt::format("spark.executor.cores={}", trial.cores);
      if (trial.memory_mib != executor.memory_mib) {
        settings += fmt::format("{}spark.executor.memory={}m", settings.empty() ? "" : " with ",
                                trial.memory_mib);
      }
      return settings;
    }
  }
  return std::nullopt;
}

// The budget nearest to the present one that whole executors use up.
std::string SuggestBudget(const Placed& placed, std::int64_t budget) {
  const std::int64_t lower = placed.placement.cores;
  const std::int64_t higher = lower + placed.demand.executor.cores;
  Demand raised = placed.demand;
  raised.max_cores = static_cast<std::int32_t>(std::min<std::int64_t>(higher, INT32_MAX));
  const bool can_raise = CoresWith(placed, raised) == higher;
  if (!can_raise) return lower == 0 ? "" : fmt::format("spark.cores.max={}", lower);
  if (lower > 0 && budget - lower == higher - budget)
    return fmt::format("spark.cores.max={} or {}", lower, higher);
  return fmt::format("spark.cores.max={}",
                     lower > 0 && budget - lower < higher - budget ? lower : higher);
}

void ExplainLimit(const Placed& placed, std::vector<std::string>& lines) {
  const std::int64_t cores = placed.placement.cores;
  const std::optional<std::int64_t> budget = Budget(placed);
  if (placed.placement.executors == placed.demand.max_executors && budget != cores) {
    lines.emplace_back("limited by spark.dynamicAllocation.maxExecutors");
    return;
  }
  std::string better;
  if (budget && *budget - cores < std::max<std::int64_t>(placed.demand.executor.cores, 1)) {
    lines.push_back(fmt::format("limited by {}", placed.demand.max_cores
                                                     ? "spark.cores.max"
                                                     : "the cluster's spark.deploy.defaultCores"));
    if (*budget <= cores) return;
    lines.push_back(fmt::format("unused: {} of those {} cores, too few for another executor",
                                *budget - cores, *budget));
    better = SuggestBudget(placed, *budget);
  } else {
    lines.push_back(fmt::format("limited by the workers' {}", Scarcest(placed)));
    const std::int64_t wanted = std::min(FreeCores(placed.before), budget.value_or(INT64_MAX));
    if (wanted == cores) return;
    lines.push_back(
        fmt::format("unused: {} that it could have had", Count(wanted - cores, "core")));
    better = SuggestExecutor(placed, wanted)
                 .value_or(cores > 0 && budget ? fmt::format("spark.cores.max={}", cores) : "");
  }
  if (!better.empty()) lines.push_back(better + " would waste none");
}

}  // namespace

std::vector<std::string> DescribePlacement(const Placed& placed) {
  const apache_application::Standalone& cluster = placed.cluster;
  std::vector<std::string> lines = {fmt::format(
      "{} with {} on {}: {} of {}, {}", Count(placed.placement.executors, "executor"),
      Count(placed.placement.cores, "core"), cluster.name, Count(cluster.counts.initial, "worker"),
      ToString(*cluster.worker), cluster.policy.spread ? "spread" : "packed")};
  if (!placed.after.empty()) {
    DrawWorkers(placed, lines);
    ExplainLimit(placed, lines);
  }
  if (cluster.counts.Most() > cluster.counts.initial) {
    lines.push_back(fmt::format("the autoscaler may grow the cluster to {}",
                                Count(cluster.counts.Most(), "worker")));
  }
  return lines;
}

}  // namespace explain
