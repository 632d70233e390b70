#include "quota/release.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "api/strings.h"
#include "quota/overdraft.h"

namespace quota {
namespace {

// Keeps a call short, so that one enormous job cannot hold a worker thread.
constexpr std::int64_t kMostReleases = 100;
// Spark creates ten pods a second.
constexpr std::int64_t kBatch = 10;
constexpr api::Duration kTimeToReplace = std::chrono::seconds(3);

std::optional<api::Duration> WriteOffAfter(const AttemptContext& context) {
  const WorkloadPtr& base = context.attempt.base;
  if (!base) return context.snapshot.plan ? context.snapshot.plan->write_off_after : std::nullopt;
  return api::ParseCount<std::int32_t>(base->Annotation(names::kWriteOffAnnotation))
      .transform(
          [](std::int32_t seconds) -> api::Duration { return std::chrono::seconds(seconds); });
}

bool MayBeWrittenOff(const AttemptContext& context, const api::Pod& pod, bool seen_before) {
  const auto seconds = WriteOffAfter(context);
  if (!seconds || (pod.owner_uid.empty() && context.kind.HasDriver())) return false;
  const api::Time old_at = pod.meta.created + *seconds;
  // At first sight it is new, whatever the clocks say.
  return context.timers.Reached(seen_before ? old_at
                                            : std::max(old_at, context.now + kTimeToReplace));
}

Effects Replace(const AttemptContext& context, const std::vector<PodPtr>& pods) {
  return Delete(pods, Event{.reason = "ExecutorsReplaced",
                            .message = fmt::format(
                                "Deleting {} that waited so long that Spark may have written them "
                                "off; it creates again those it still wants",
                                context.Executors(std::ssize(pods)))});
}

// Only young pods prove demand. A few are enough, so a long wait costs few writes.
Effects ProveDemand(const AttemptContext& context, std::int64_t young,
                    const std::vector<PodPtr>& old) {
  WriteOffMemory& memory = context.memory.write_off;
  const std::int64_t unproven =
      std::min(std::max<std::int64_t>(kBatch, context.settings.increment_size.usual) - young,
               std::ssize(old));
  if (unproven <= 0 || !context.timers.Reached(memory.replaced_by)) return {};
  memory.replaced.assign(old.begin(), old.begin() + unproven);
  memory.replaced_by = context.now + kTimeToReplace;
  memory.demand = young + std::ssize(old);
  return Replace(context, memory.replaced);
}

// Keeps the request, and its place in the queue, while Spark may be creating pods again.
std::vector<PodPtr> WithReplaced(const AttemptContext& context, Pools& pools,
                                 std::vector<PodPtr> pods) {
  WriteOffMemory& memory = context.memory.write_off;
  if (!memory.replaced.empty() && context.timers.Reached(memory.replaced_by))
    memory.replaced.clear();
  for (const PodPtr& pod : memory.replaced) {
    if (std::ssize(pods) >= memory.demand) break;
    if (Pool* pool = pools.FindRoom(*pod)) {
      pool->room -= pool->Cost(pod->Charge());
    } else {
      pods.push_back(pod);
    }
  }
  return pods;
}

}  // namespace

Releases ReleaseExecutors(const AttemptContext& context, Pools& pools) {
  const auto seen = std::exchange(context.memory.write_off.waiting, std::set<std::string>());
  const PodPtr& driver = context.attempt.driver;
  // Executors that start without their driver give up on it.
  if (context.kind.HasDriver() && (!driver || !driver->Released() || driver->meta.terminating))
    return {};

  Effects effects;
  std::vector<PodPtr> left;
  std::vector<PodPtr> old;
  std::int64_t releases = 0;
  const auto find_room = [&pools](const PodPtr& pod) {
    return pools.uncovered.empty() ? pools.FindRoom(*pod) : nullptr;
  };
  for (const PodPtr& pod : pools.waiting) {
    context.memory.write_off.waiting->insert(pod->meta.uid);
    Pool* pool = find_room(pod);
    if (MayBeWrittenOff(context, *pod, !seen || seen->contains(pod->meta.uid))) {
      old.push_back(pod);
    } else if (pool == nullptr) {
      left.push_back(pod);
    } else if (++pools.covered; ++releases <= kMostReleases) {
      effects += Release(context, *pool, pod);
    } else {
      pool->room -= pool->Cost(pod->Charge());  // Its turn comes in the next call.
    }
  }
  if (std::ranges::any_of(old, find_room)) {
    effects += Replace(context, old);  // The room lingers meanwhile.
  } else {
    effects += ProveDemand(context, std::ssize(left), old);
    left.insert(left.end(), old.begin(), old.end());
  }
  return {.effects = std::move(effects),
          .waiting = std::ssize(left),
          .demand = WithReplaced(context, pools, left)};
}

Effects RenewWaitingExecutors(const AttemptContext& context) {
  Pools pools = AssignPods(context.snapshot, context.attempt, api::Role::kExecutor);
  pools.all.clear();
  return ReleaseExecutors(context, pools).effects;
}

}  // namespace quota
