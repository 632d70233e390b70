#include "quota/preemption.h"

#include <fmt/format.h>

#include <algorithm>

#include "quota/growth.h"
#include "quota/overdraft.h"
#include "quota/phases.h"
#include "quota/ranking.h"
#include "quota/share/yields.h"

namespace quota {
namespace {

using api::Role;

// Share answers within moments. If it has none, the preemptor waits for something that it cannot
// see.
constexpr api::Duration kWaitForYield = std::chrono::seconds(5);

// For Kueue's scheduler to see an eviction, or to make one that it has announced.
constexpr api::Duration kSchedulerCycle = std::chrono::milliseconds(300);
constexpr api::Duration kMissedAfter = std::chrono::seconds(1);

// A Workload that gives up a part, as two that the rest of the ledger knows how to treat.
struct Split {
  WorkloadPtr stored;
  std::int32_t keep = 0;
  bool decided = true;
  bool settled = true;  // Its eviction is old enough to be taken back.
  WorkloadPtr kept;     // Usable. Null if it keeps nothing.
  WorkloadPtr given;    // Leaving. Null if it gives nothing.
};

api::Workload Keeping(api::Workload workload, std::int32_t executors) {
  const std::int32_t held = workload.HeldExecutors();
  if (executors < held) workload.Find(Role::kExecutor)->Reclaim(held - executors);
  return workload;
}

api::Workload NotEvicted(api::Workload workload, api::Time now) {
  for (const char* type : {"Evicted", "Preempted"}) {
    if (workload.Is(type))
      workload.Set(type, false, kQuotaKept, "The preemptor needs no more of its quota", now);
  }
  workload.preemptor.clear();
  return workload;
}

// The yield that was worked out for the Workload as it is now.
const Yield* FindYield(const Shares& shares, const api::Workload& workload) {
  const auto found = shares.yields.find(workload.meta.uid);
  if (found == shares.yields.end()) return nullptr;
  const Yield& yield = found->second;
  if (yield.missed) return nullptr;
  const bool same_eviction =
      yield.spares_a_base ? !workload.Leaving() : yield.preemptor == workload.preemptor;
  return same_eviction && (yield.whole || yield.held == workload.HeldExecutors()) ? &yield
                                                                                  : nullptr;
}

// Nothing if it goes whole, or not at all. What it keeps can only rise while its pods go.
std::optional<Split> Decide(const AttemptContext& context, const WorkloadPtr& workload,
                            const std::map<std::string, std::int32_t>& earlier) {
  const bool preempted = workload->Leaving() && !workload->preemptor.empty();
  if (!CanBeKept(*workload) || (!preempted && !workload->Usable())) return std::nullopt;
  const std::int32_t held = workload->HeldExecutors();
  const Yield* yield = FindYield(*context.snapshot.shares, *workload);
  const auto before = earlier.find(workload->meta.uid);
  std::optional<std::int32_t> keep;
  if (preempted && before != earlier.end()) keep = before->second;
  if (yield != nullptr && yield->whole) return std::nullopt;
  if (yield != nullptr && !yield->waits) keep = std::max(keep.value_or(0), yield->keep);
  if (keep) return Split{.stored = workload, .keep = std::min(*keep, held)};
  if (!preempted) return std::nullopt;
  if (yield != nullptr ||
      !context.timers.HasLasted(Timer::kNoYield, kWaitForYield, workload->meta.uid))
    return Split{.stored = workload, .keep = held, .decided = false};
  // With nothing to go by, a large increment goes a step at a time.
  if (!workload->IsIncrement() || held <= context.settings.increment_size.usual)
    return std::nullopt;
  return Split{.stored = workload, .keep = held - context.settings.increment_size.usual};
}

Split Divide(Split split, api::Time now) {
  const api::Workload& stored = *split.stored;
  if (split.keep > 0 || !stored.IsIncrement() || stored.HeldExecutors() == 0) {
    split.kept =
        std::make_shared<const api::Workload>(NotEvicted(Keeping(stored, split.keep), now));
  }
  if (split.keep == stored.HeldExecutors()) return split;
  api::Workload given = Keeping(stored, stored.HeldExecutors() - split.keep);
  if (!given.Is("Evicted"))
    given.Set("Evicted", true, "Preempted", "Kueue would otherwise evict a driver", now);
  split.given = std::make_shared<const api::Workload>(std::move(given));
  return split;
}

// Once the attempt has begun to stop, or before it has started, there is nothing to spare.
bool IsUnderWay(const AttemptContext& context) {
  const Attempt& attempt = context.attempt;
  if (!context.kind.HasDriver()) return !attempt.Released().empty();
  const bool stopping =
      attempt.job && (attempt.job->edits.evicted == attempt.id || attempt.job->suspended);
  return attempt.driver && attempt.driver->Released() && !attempt.driver->meta.terminating &&
         !attempt.driver->failing && !stopping;
}

Effects Finish(const AttemptContext& context, const Split& split) {
  const WorkloadPtr& stored = split.stored;
  if (!split.kept) return Retire(stored);
  // Its new rank first, or Kueue would pick it again.
  if (Effects ranking = Rank(context, stored); !ranking.actions.empty()) return ranking;
  if (stored->Leaving() && !split.settled) return {};
  context.memory.keep.erase(stored->meta.uid);
  const api::Resources returned = (stored->Total() - split.kept->Total()).Positive();
  return Write(SetWorkloadStatus{.before = stored, .after = *split.kept},
               returned.empty() ? Event{.reason = "QuotaKept",
                                        .message = fmt::format(
                                            "Workload {} was preempted, but keeps its quota: the "
                                            "preemptor has found room elsewhere",
                                            stored->meta.name)}
                                : ReturnedEvent(*stored, returned));
}

// Gives each part back once its pods are gone. One slow pod holds only its own quota.
Effects GiveUp(const AttemptContext& context, const std::vector<Split>& splits) {
  std::vector<PodPtr> going =
      AssignPods(context.snapshot, context.attempt, Role::kExecutor).uncovered;
  std::erase_if(going, [](const PodPtr& pod) { return pod->pool.empty(); });
  Effects effects;
  std::vector<WorkloadPtr> given;
  for (const Split& split : splits) {
    if (split.given && !going.empty()) {
      given.push_back(split.given);
    } else if (split.decided) {
      effects += Finish(context, split);
    }
  }
  if (given.empty() || !context.timers.HasLasted(Timer::kYielding, kUsualStop)) return effects;
  for (const auto& [part, spare] : FindSpare(Role::kExecutor, given, going)) {
    const Split& split = *std::ranges::find(splits, part, &Split::given);
    if (spare == part->HeldExecutors()) {
      effects += Finish(context, split);
    } else if (spare > 0) {
      effects += Write(SetWorkloadStatus{
          .before = split.stored,
          .after = Keeping(*split.stored, split.stored->HeldExecutors() - spare)});
    }
  }
  return effects;
}

}  // namespace

Effects MakeMissedEvictions(const AttemptContext& context) {
  if (!context.snapshot.shares) return {};
  Effects effects;
  for (const WorkloadPtr& workload : context.snapshot.workloads) {
    const auto yield = context.snapshot.shares->yields.find(workload->meta.uid);
    if (yield == context.snapshot.shares->yields.end() || !yield->second.missed ||
        !workload->Usable() || workload->attempt != context.attempt.id ||
        !context.timers.HasLasted(Timer::kMissedEviction, kMissedAfter, workload->meta.uid)) {
      continue;
    }
    api::Workload after = *workload;
    after.preemptor = yield->second.preemptor;
    after.Set("Evicted", true, "Preempted",
              fmt::format("Preempted to accommodate a workload (UID: {})", after.preemptor),
              context.now);
    effects += Write(SetWorkloadStatus{.before = workload, .after = std::move(after)});
  }
  return effects;
}

std::optional<Effects> RunThroughPreemption(const AttemptContext& context) {
  const auto earlier = std::exchange(context.memory.keep, {});
  const Attempt& attempt = context.attempt;
  if (!context.snapshot.shares || !attempt.base) return std::nullopt;

  std::vector<Split> splits;
  const auto split = [&](const WorkloadPtr& workload) -> const Split* {
    auto decided = Decide(context, workload, earlier);
    return decided ? &splits.emplace_back(Divide(std::move(*decided), context.now)) : nullptr;
  };
  WorkloadPtr base = attempt.base;
  if (const Split* spared = base->Leaving() && IsUnderWay(context) ? split(base) : nullptr)
    base = spared->kept;
  if (!base->Usable()) return std::nullopt;
  std::vector<WorkloadPtr> increments;
  for (const WorkloadPtr& increment : attempt.increments) {
    const Split* parts = split(increment);
    if (parts == nullptr) increments.push_back(increment);
    if (parts != nullptr && parts->kept) increments.push_back(parts->kept);
    if (parts != nullptr && parts->given) increments.push_back(parts->given);
  }
  if (splits.empty()) return std::nullopt;

  for (Split& each : splits) {
    each.settled =
        context.timers.HasLasted(Timer::kEvictionShown, kSchedulerCycle, each.stored->meta.uid);
    if (each.decided) context.memory.keep[each.stored->meta.uid] = each.keep;
  }
  Attempt divided = attempt;
  divided.base = std::move(base);
  divided.increments = std::move(increments);
  const AttemptContext on_parts = context.For(divided);
  Effects effects = Run(on_parts);
  // The parts exist only here.
  std::erase_if(effects.actions, [&splits](const Action& action) {
    return std::ranges::contains(
        splits, Target(action.change).uid,
        [](const Split& each) -> const std::string& { return each.stored->meta.uid; });
  });
  effects += GiveUp(on_parts, splits);
  return effects;
}

}  // namespace quota
