// The phase in which the base is admitted. For each role: cover the released pods, let waiting ones
// into spare room, and give back the rest. Then ask for what is still missing.
#include <fmt/format.h>

#include <algorithm>

#include "quota/ahead.h"
#include "quota/base.h"
#include "quota/carry_over.h"
#include "quota/driver.h"
#include "quota/growth.h"
#include "quota/increments.h"
#include "quota/overdraft.h"
#include "quota/phases.h"
#include "quota/ranking.h"
#include "quota/readiness.h"
#include "quota/release.h"
#include "quota/resize.h"
#include "quota/slices.h"

namespace quota {
namespace {

using api::Role;

// Ends a base whose flavors or checks contradict its pods, as Kueue does for a Job.
std::optional<Effects> FailIfContradictory(const AttemptContext& context) {
  const WorkloadPtr& base = context.attempt.base;
  const PodPtr& driver = context.attempt.driver;
  if (!driver || !driver->gated || !context.attempt.Released().empty()) return std::nullopt;
  for (const api::PodSet& pod_set : base->pod_sets) {
    if (!pod_set.assignment) continue;
    const auto update = UpdateFor(context.queue_config, *base, pod_set);
    if (!update && !update.error().lasting) {
      return Explain({.reason = "Waiting", .message = update.error().message, .warning = true});
    }
    const auto conflict = !update ? update.error().message
                          : &pod_set == base->Find(Role::kDriver)
                              ? FindConflict(*update, driver->sized->shape, driver->gated.get())
                              : FindConflict(*update, pod_set.sized->shape);
    if (!conflict) continue;
    Effects effects = Explain(
        {.reason = "FailedToStart",
         .message = fmt::format("The {} cannot start on Workload {}: {}; change the pod, the "
                                "flavor or the admission check, and submit the job again",
                                pod_set.name, base->meta.name, *conflict),
         .warning = true});
    api::Workload after = *base;
    after.Set("Finished", true, "FailedToStart", effects.why, context.now);
    if (base->Ours())
      effects += Write(SetWorkloadStatus{.before = base, .after = std::move(after)});
    return effects;
  }
  return std::nullopt;
}

struct RoleOutcome {
  Effects effects;
  std::vector<Need> needs;
  std::int64_t waiting = 0;  // Pods that found no room.
  std::int64_t released = 0;
  // Why no quota is asked for them, if none is. Empty while that is not worth saying.
  std::optional<std::string> why_not_asked;
};

RoleOutcome RunDriver(const AttemptContext& context) {
  Pools pools = AssignPods(context.snapshot, context.attempt, Role::kDriver);
  PendingResizes resizes = ReviewResizes(context, Role::kDriver);
  Coverage coverage = CoverOrRemove(context, pools);
  RoleOutcome outcome{.effects = std::move(resizes.effects)};
  outcome.effects += std::move(coverage.effects);
  AddNeeds(outcome.needs, coverage.overdrawn, Role::kDriver);
  for (const PodPtr& pod : pools.waiting) {
    Pool* pool = pools.FindRoom(*pod);
    if (pool == nullptr) {
      AddNeeds(outcome.needs, {pod}, Role::kDriver);
      continue;
    }
    outcome.effects +=
        Release(context, *pool, pod,
                Event{.reason = "Started",
                      .message = fmt::format("Admitted by ClusterQueue {}; released pod {}",
                                             context.attempt.base->cluster_queue, pod->meta.name)});
  }
  ServedResizes served = ServeResizes(context, pools, resizes.pods);
  outcome.effects += std::move(served.effects);
  std::ranges::move(served.needs, std::back_inserter(outcome.needs));
  outcome.effects += GiveBack(context, pools, context.settings.linger);
  return outcome;
}

// A job with no executor at all is never held back, or it could make no progress.
bool IsHeldBack(const AttemptContext& context, const Pools& pools) {
  const auto& starved = context.snapshot.starved;
  if (!starved || context.tally.mode != Mode::kElastic) return false;
  // It is remembered, or the job would ask again as soon as it had given that quota back.
  Starved& used = context.memory.stands_back_from;
  std::erase_if(used, [&starved](const QuotaKey& key) { return !starved->contains(key); });
  used.merge(UsedBy(*starved, *context.attempt.base));
  for (const WorkloadPtr& increment : context.attempt.increments)
    used.merge(UsedBy(*starved, *increment));
  return pools.covered > 0 && !used.empty();
}

// Only elastic jobs get more executors than planned. The others may need larger ones.
std::int64_t MostToAskFor(const AttemptContext& context, const Pools& pools) {
  if (context.tally.mode == Mode::kElastic) return INT32_MAX;
  const api::PodSet* planned = context.attempt.base->Find(Role::kExecutor);
  return std::max<std::int64_t>(0, (planned == nullptr ? 0 : planned->count) - pools.covered);
}

std::string WhyBeyondPlan(const AttemptContext& context) {
  // Mostly a replacement that waits a moment for the pod before it to go.
  if (!context.timers.HasLasted(Timer::kBeyondPlan, std::chrono::seconds(2))) return {};
  return fmt::format("mode {} holds no more than it planned",
                     ModeName(context.tally.mode.value_or(Mode::kFixed)));
}

RoleOutcome RunExecutors(const AttemptContext& context) {
  Pools pools = AssignPods(context.snapshot, context.attempt, Role::kExecutor);
  PendingResizes resizes = ReviewResizes(context, Role::kExecutor);
  Coverage coverage = CoverOrRemove(context, pools);
  Effects effects = std::move(resizes.effects);
  effects += std::move(coverage.effects);

  std::vector<Need> for_resizes;
  const auto serve_resizes = [&] {
    ServedResizes served = ServeResizes(context, pools, resizes.pods);
    effects += std::move(served.effects);
    for_resizes = std::move(served.needs);
  };
  const bool held_back = IsHeldBack(context, pools);
  const bool resizes_first = context.settings.resize_before_executors || held_back;
  if (resizes_first) serve_resizes();
  // Given back before anything is released, spare room reaches the job that has waited.
  const bool owes = held_back || IsAboveShare(context);
  if (owes) {
    Effects returned = GiveBack(context, pools, api::Duration::zero());
    // It would only ask for that room again, for executors that Spark may never create.
    if (!returned.actions.empty()) context.memory.write_off.replaced.clear();
    effects += std::move(returned);
  }
  Releases releases = ReleaseExecutors(context, pools);
  effects += std::move(releases.effects);
  if (!resizes_first) serve_resizes();
  if (!owes) {
    effects += GiveBack(context, pools,
                        IsAheadOfOthers(context) ? api::Duration::zero() : context.settings.linger);
  }

  RoleOutcome outcome{.effects = std::move(effects),
                      .waiting = releases.waiting,
                      .released = pools.covered + std::ssize(pools.uncovered)};
  const std::int64_t most = MostToAskFor(context, pools);
  std::vector<PodPtr> asked = std::move(coverage.overdrawn);
  if (releases.waiting > 0 && most <= std::ssize(asked)) {
    outcome.why_not_asked = WhyBeyondPlan(context);
  } else if (held_back) {
    outcome.why_not_asked = "growth is held back for a job that has waited long in this queue";
  } else if (resizes_first && !for_resizes.empty()) {
    outcome.why_not_asked = "a resize is served first";
  }
  const bool asks_for_new = !outcome.why_not_asked && !releases.demand.empty();
  if (asks_for_new) std::ranges::move(releases.demand, std::back_inserter(asked));
  asked.resize(static_cast<std::size_t>(std::min(most, std::ssize(asked))));
  AddNeeds(outcome.needs, asked, Role::kExecutor);
  if (!asks_for_new) std::ranges::move(for_resizes, std::back_inserter(outcome.needs));
  return outcome;
}

Effects SayWhy(const AttemptContext& context, const RoleOutcome& executors,
               const std::string& why_pending) {
  if (executors.waiting > 0) {
    const std::string why = executors.why_not_asked.value_or(why_pending);
    if (why.empty()) return {};
    return Explain({.reason = "ExecutorsWaiting",
                    .message = fmt::format("Wants {}, holds quota for {}, and {} wait: {}",
                                           context.Executors(context.tally.wanted),
                                           context.tally.granted, executors.waiting, why)});
  }
  if (why_pending.empty()) return {};
  Effects effects{.why = "Waits for more quota: " + why_pending};
  if (const PodPtr& driver = context.attempt.driver; driver && driver->gated) {
    effects.events.push_back(
        {.reason = "Waiting",
         .message = fmt::format("Pod {} needs {}, which is more than Workload {} holds for it: {}",
                                driver->meta.name, api::ToString(driver->Charge()),
                                context.attempt.base->meta.name, why_pending)});
  }
  return effects;
}

}  // namespace

Effects Run(const AttemptContext& context) {
  if (auto failure = FailIfContradictory(context)) return std::move(*failure);
  Effects effects = WatchDriverStart(context);
  RoleOutcome driver = RunDriver(context);
  RoleOutcome executors = RunExecutors(context);
  std::vector<Need> needs = std::move(driver.needs);
  needs.insert(needs.end(), executors.needs.begin(), executors.needs.end());
  Request request = Ask(context, needs);

  if (!GrowsBySlices(context.attempt)) effects.demand = DemandOf(context, needs);
  effects += std::move(driver.effects);
  effects += std::exchange(executors.effects, {});
  effects += std::move(request.effects);
  effects += SayWhy(context, executors, request.why);
  effects += TendIncrements(context);
  effects += ReportReadiness(context, executors.waiting > 0 && executors.released == 0);
  effects += FollowJob(context);
  effects += CarryOver(context);
  return effects;
}

}  // namespace quota
