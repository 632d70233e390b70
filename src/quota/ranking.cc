#include "quota/ranking.h"

#include <algorithm>

#include "api/names.h"
#include "quota/ahead.h"
#include "quota/queue_policy.h"

namespace quota {
namespace {

using api::Role;

const JobShare* FindShare(const Snapshot& snapshot) {
  if (!snapshot.shares) return nullptr;
  const auto found = snapshot.shares->jobs.find(snapshot.key);
  return found == snapshot.shares->jobs.end() ? nullptr : &found->second;
}

// Kueue lets the priority of a base follow its label only in part, so the job is asked.
std::int32_t PriorityOf(const AttemptContext& context) {
  const api::Workload& base = *context.attempt.base;
  if (!context.attempt.job) return base.priority.value;
  return ResolvePriority(context.queue_config, *context.attempt.job, base.pod_sets)
      .value_or(base.priority)
      .value;
}

// Of a reserved increment. Only one of executors follows the share.
std::int32_t DuePriority(const AttemptContext& context, const api::Workload& increment) {
  if (!context.snapshot.shares || !increment.IsIncrement() || increment.HeldExecutors() == 0)
    return increment.priority.value;
  const JobShare* share = FindShare(context.snapshot);
  const std::int32_t rank = share == nullptr                              ? 0
                            : share->surplus.contains(increment.meta.uid) ? rank::kSurplus
                                                                          : share->holding_rank;
  return PriorityAt(rank, context.settings);
}

// A request above this would preempt its own job. An increment that was just admitted still has a
// request's rank.
std::int32_t LowestHeld(const AttemptContext& context) {
  std::int32_t lowest = INT32_MAX;
  for (const WorkloadPtr& increment : context.attempt.increments) {
    if (increment->Reserved() && !increment->Leaving() && increment->HeldExecutors() > 0)
      lowest = std::min({lowest, increment->priority.value, DuePriority(context, *increment)});
  }
  return lowest;
}

// Kueue keeps a deleted request in line until our finalizer is off.
bool AsksAbove(const Attempt& attempt, std::int32_t priority) {
  return std::ranges::any_of(attempt.increments, [priority](const WorkloadPtr& each) {
    const bool stays =
        !each->meta.terminating || std::ranges::contains(each->finalizers, names::kFinalizer);
    return stays && !each->Reserved() && each->Find(Role::kExecutor) != nullptr &&
           each->priority.value > priority;
  });
}

std::int32_t Clamped(std::int64_t count, std::int64_t most) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(std::min(count, most), 0, INT32_MAX));
}

}  // namespace

std::optional<Demand> DemandOf(const AttemptContext& context, const std::vector<Need>& needs) {
  Demand demand{.attempt = context.attempt.id, .asked_ahead = HasAskedAhead(context)};
  for (const WorkloadPtr& increment : context.attempt.increments) {
    if (increment->Is("Admitted") && increment->active) demand.held += increment->HeldExecutors();
  }
  for (const Need& need : needs) {
    if (need.role == Role::kExecutor) demand.waiting.push_back({need.sized, need.count});
  }
  if (context.attempt.increments.empty() && demand.waiting.empty()) return std::nullopt;
  demand.priority = PriorityOf(context);
  return demand;
}

bool IsAboveShare(const AttemptContext& context) {
  const JobShare* share = FindShare(context.snapshot);
  // A new grant is put to use, or asking and giving back would go round in circles.
  const auto is_new = [](const WorkloadPtr& each) {
    return each->Usable() && !each->Is("PodsReady");
  };
  return share != nullptr && share->above &&
         std::ranges::none_of(context.attempt.increments, is_new);
}

Effects Rank(const AttemptContext& context, const WorkloadPtr& increment) {
  const std::int32_t priority = DuePriority(context, *increment);
  if (increment->priority.value == priority) return {};
  // Its job's requests fall first, or one of them would preempt it.
  if (priority < increment->priority.value && AsksAbove(context.attempt, priority)) return {};
  api::Workload after = *increment;
  after.priority.value = priority;
  return Write(EditWorkload{.before = increment, .after = std::move(after)});
}

std::vector<Bid> BidsFor(const AttemptContext& context, const std::vector<Need>& needs) {
  const auto& shares = context.snapshot.shares;
  const api::Workload& base = *context.attempt.base;
  const JobShare* share = FindShare(context.snapshot);
  const std::int32_t lowest = PriorityAt(rank::kBeyondShare, context.settings);
  const auto at = [&context, most = LowestHeld(context)](std::int32_t rank) {
    return std::min(PriorityAt(rank, context.settings), most);
  };
  std::int64_t owed = share != nullptr ? share->limit.value_or(0) : 0;
  for (const WorkloadPtr& increment : context.attempt.increments) {
    if (increment->Reserved() && increment->active) owed -= increment->HeldExecutors();
  }
  const std::int64_t at_once =
      std::min<std::int64_t>(context.settings.increment_size.usual,
                             share != nullptr ? share->at_once.value_or(INT32_MAX) : INT32_MAX);
  std::vector<Bid> bids;
  for (const Need& need : needs) {
    // Part of the room for a resize is of no use.
    const std::int32_t wanted = Clamped(need.count, need.for_pod ? INT32_MAX : at_once);
    if (need.role == Role::kDriver) {
      bids.push_back({wanted, base.priority.value});  // Its room matters as much as the base.
    } else if (share != nullptr && share->in_the_way) {
      bids.push_back({0, lowest});
    } else if (share == nullptr || !share->limit) {
      // Until its share is known, it must not outrank anybody.
      const bool contended = !shares || shares->contended_queues.contains(base.cluster_queue);
      bids.push_back({wanted, contended ? lowest : at(share == nullptr ? 0 : share->holding_rank)});
    } else if (owed >= (need.for_pod ? wanted : 1)) {
      bids.push_back({Clamped(wanted, owed), at(share->asking_rank)});
      owed -= bids.back().count;
    } else {
      bids.push_back({need.for_pod && share->beyond > 0
                          ? wanted
                          : Clamped(wanted, need.for_pod ? 0 : share->beyond),
                      lowest});
    }
  }
  return bids;
}

}  // namespace quota
