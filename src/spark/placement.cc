#include "spark/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "api/quantity.h"

namespace spark {
namespace {

constexpr std::int32_t kUnlimited = std::numeric_limits<std::int32_t>::max();

// The master works in steps: a whole executor, or one core where executors have no fixed size.
struct Candidate {
  std::size_t worker = 0;
  std::int64_t room = 0;  // In steps.
  std::int64_t given = 0;
};

std::int64_t Rank(const Room& worker, WorkerOrder order) {
  switch (order) {
    case WorkerOrder::kCoresFreeDesc:
      return -worker.cores;
    case WorkerOrder::kCoresFreeAsc:
      return worker.cores;
    case WorkerOrder::kMemoryFreeDesc:
      return -worker.memory_mib;
    case WorkerOrder::kMemoryFreeAsc:
      return worker.memory_mib;
    case WorkerOrder::kWorkerId:
      break;
  }
  return 0;
}

void Pack(std::int64_t steps, std::vector<Candidate>& candidates) {
  for (Candidate& candidate : candidates) {
    candidate.given = std::min(steps, candidate.room);
    steps -= candidate.given;
  }
}

// One step for each worker in turn. The full rounds are found by bisection, so that the work does
// not grow with the number of cores.
void Spread(std::int64_t steps, std::vector<Candidate>& candidates) {
  const auto taken_in = [&](std::int64_t rounds) {
    std::int64_t taken = 0;
    for (const Candidate& candidate : candidates) taken += std::min(rounds, candidate.room);
    return taken;
  };
  std::int64_t most = 0;
  for (const Candidate& candidate : candidates) most = std::max(most, candidate.room);
  std::int64_t rounds = 0;
  while (rounds < most) {
    const std::int64_t middle = most - (most - rounds) / 2;
    if (taken_in(middle) <= steps) {
      rounds = middle;
    } else {
      most = middle - 1;
    }
  }
  std::int64_t left = steps - taken_in(rounds);
  for (Candidate& candidate : candidates) {
    const std::int64_t extra = left > 0 && candidate.room > rounds ? 1 : 0;
    candidate.given = std::min(rounds, candidate.room) + extra;
    left -= extra;
  }
}

}  // namespace

std::string ToString(const Room& room) {
  std::string text;
  if (room.cores > 0) text = fmt::format("{} core{}, ", room.cores, room.cores == 1 ? "" : "s");
  text += api::FormatBytes(room.memory_mib << 20);
  for (const auto& [name, count] : room.devices) text += fmt::format(", {} {}", count, name);
  return text;
}

Capacity CapacityOf(const Room& worker, const Room& executor) {
  Capacity capacity{.executors = executor.cores > 0 ? worker.cores / executor.cores
                                                    : std::min<std::int64_t>(worker.cores, 1),
                    .limited_by = "cores"};
  const auto limit = [&](std::string_view name, std::int64_t has, std::int64_t takes) {
    if (takes > 0 && has / takes < capacity.executors) capacity = {has / takes, name};
  };
  limit("memory", worker.memory_mib, executor.memory_mib);
  for (const auto& [name, count] : executor.devices) limit(name, worker.devices[name], count);
  return capacity;
}

Placement Place(const Demand& demand, const MasterPolicy& policy, std::vector<Room>& workers) {
  const Room& executor = demand.executor;
  const bool sized = executor.cores > 0;
  std::vector<Candidate> candidates;
  for (std::size_t index = 0; index < workers.size(); ++index) {
    const std::int64_t fit = CapacityOf(workers[index], executor).executors;
    if (fit > 0)
      candidates.push_back({.worker = index, .room = sized ? fit : workers[index].cores});
  }
  std::ranges::stable_sort(candidates, {}, [&](const Candidate& candidate) {
    return Rank(workers[candidate.worker], policy.order);
  });

  const std::int64_t max_executors = std::max(demand.max_executors.value_or(kUnlimited), 0);
  std::int64_t steps =
      std::max(demand.max_cores.value_or(policy.default_cores.value_or(kUnlimited)), 0);
  if (sized) {
    steps = std::min(steps / executor.cores, max_executors);
  } else if (std::ssize(candidates) > max_executors) {
    candidates.resize(static_cast<std::size_t>(max_executors));
  }
  (policy.spread ? Spread : Pack)(steps, candidates);

  Placement placement{.executors_per_worker = std::vector<std::int64_t>(workers.size()),
                      .cores_per_worker = std::vector<std::int64_t>(workers.size())};
  for (const Candidate& candidate : candidates) {
    const std::int64_t executors =
        sized ? candidate.given : std::min<std::int64_t>(candidate.given, 1);
    const std::int64_t cores = sized ? candidate.given * executor.cores : candidate.given;
    placement.executors += placement.executors_per_worker[candidate.worker] = executors;
    placement.cores += placement.cores_per_worker[candidate.worker] = cores;
    Room& worker = workers[candidate.worker];
    worker.cores -= cores;
    worker.memory_mib -= executors * executor.memory_mib;
    if (executors > 0) worker.devices -= executor.devices * executors;
  }
  return placement;
}

}  // namespace spark
