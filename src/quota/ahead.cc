#include "quota/ahead.h"

#include <algorithm>

#include "api/names.h"
#include "quota/share/yields.h"

namespace quota {
namespace {

using api::Role;

// A job with fewer gains too little to be worth idle quota.
constexpr std::size_t kFewIncrements = 4;
// For Kueue to admit a request that fits.
constexpr api::Duration kTimeToAdmit = std::chrono::seconds(2);

// On the flavors of its executors, how many more of them fit in what nothing waits for. Below zero
// if something lacks a resource that they use.
std::int64_t UnwantedPods(const Shares& shares, const api::Workload& increment) {
  const auto* by_flavor = api::Find(shares.unwanted, increment.cluster_queue);
  const api::PodSet* executors = increment.Find(Role::kExecutor);
  if (by_flavor == nullptr || executors == nullptr || !executors->assignment) return 0;
  const api::Resources charge = executors->Charge();
  std::int64_t pods = INT32_MAX;
  for (const auto& [resource, flavor] : executors->assignment->flavors) {
    const api::Resources* unwanted = api::Find(*by_flavor, flavor);
    const std::int64_t each = charge[resource];
    if (unwanted == nullptr) return 0;
    if (each == 0) continue;
    pods = std::min(pods, (*unwanted)[resource] < 0 ? -1 : (*unwanted)[resource] / each);
  }
  return pods;
}

}  // namespace

Bid BidAhead(const AttemptContext& context, const Need& need, std::string_view hash, Bid usual) {
  if (usual.count == 0 || !context.snapshot.shares || context.tally.mode != Mode::kElastic ||
      need.role != Role::kExecutor || need.for_pod)
    return usual;
  std::vector<std::int32_t> sizes;
  std::int64_t room = INT32_MAX;
  for (const WorkloadPtr& increment : context.attempt.increments) {
    if (!increment->Reserved() || increment->Annotation(names::kPlanHashAnnotation) != hash)
      continue;
    // Under an admission check or a topology, idle quota is idle nodes and goes back only whole.
    if (increment->Leaving() || !CanBeKept(*increment)) return usual;
    sizes.push_back(increment->HeldExecutors());
    // Half, since others may be asking for the same room.
    room = std::min(room, UnwantedPods(*context.snapshot.shares, *increment) / 2);
  }
  if (sizes.size() < kFewIncrements) return usual;
  // It doubles in a ramp, but takes in a large increment only when the small ones have caught up.
  std::ranges::sort(sizes);
  std::int64_t count = need.count;
  for (const std::int32_t size : sizes) {
    if (size <= 2 * count) count += size;
  }
  count = std::min({count, room, std::int64_t{context.settings.increment_size.ahead}});
  if (count <= usual.count) return usual;
  // The lowest rank preempts nothing, even if the room has gone meanwhile.
  return Bid{static_cast<std::int32_t>(count), PriorityAt(rank::kBeyondShare, context.settings)};
}

void NoteAskedAhead(const AttemptContext& context) {
  context.memory.ahead_until = context.now + kTimeToAdmit + context.settings.linger;
}

bool HasAskedAhead(const AttemptContext& context) {
  return !context.timers.Reached(context.memory.ahead_until);
}

bool IsAheadOfOthers(const AttemptContext& context) {
  return HasAskedAhead(context) && context.snapshot.shares &&
         std::ranges::any_of(context.attempt.increments, [&context](const WorkloadPtr& each) {
           return UnwantedPods(*context.snapshot.shares, *each) < 0;
         });
}

}  // namespace quota
