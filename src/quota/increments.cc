#include "quota/increments.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "api/hash.h"
#include "api/names.h"
#include "api/strings.h"
#include "quota/ahead.h"
#include "quota/growth.h"
#include "quota/new_workload.h"
#include "quota/ranking.h"
#include "quota/resize.h"

namespace quota {
namespace {

// Bounds the Workloads that one job with odd pods can keep pending.
constexpr std::size_t kMostShapes = 16;

// Kueue places each increment alone, so a required topology domain must be named outright. The
// error is a node whose labels must be known first.
std::expected<api::PodShape, std::string> InDomainOf(const Snapshot& snapshot,
                                                     const api::PodSet& granted,
                                                     api::PodShape shape) {
  const std::string level(api::Lookup(shape.topology, names::kRequiredTopologyAnnotation));
  if (level.empty() || !granted.assignment) return shape;
  const api::StringMap* labels = &granted.assignment->first_domain.map();
  // An assignment that reaches down to nodes names only the node.
  const std::string_view node = api::Lookup(*labels, "kubernetes.io/hostname");
  if (!labels->contains(level) && !node.empty()) {
    labels = api::Find(snapshot.node_labels, node);
    if (labels == nullptr) return std::unexpected(std::string(node));
  }
  if (const auto label = labels->find(level); label != labels->end())
    shape.node_selector.insert(*label);
  return shape;
}

std::expected<api::PodShape, std::string> TemplateFor(const AttemptContext& context,
                                                      const Need& need) {
  const api::Workload& base = *context.attempt.base;
  api::PodShape shape = need.sized->shape;
  if (need.for_pod) return shape;
  // Groups and slices of pods make sense only for the base's own count.
  std::erase_if(shape.topology, [](const auto& annotation) {
    return annotation.first != names::kRequiredTopologyAnnotation &&
           annotation.first != names::kPreferredTopologyAnnotation &&
           annotation.first != names::kUnconstrainedAnnotation;
  });
  const api::PodSet* granted = base.Find(need.role);
  if (granted == nullptr) return shape;
  if (!context.settings.allow_other_flavors &&
      CanShareFlavors(context.queue_config, *granted, *need.sized)) {
    shape =
        OnFlavors(context.queue_config, base.cluster_queue, *granted->assignment, std::move(shape));
  }
  return InDomainOf(context.snapshot, *granted, std::move(shape));
}

Effects Create(const AttemptContext& context, const Need& need, api::PodShape shape,
               std::string hash, Bid bid) {
  const api::Workload& base = *context.attempt.base;
  api::Workload increment = NewWorkload(context, api::WorkloadRole::kIncrement,
                                        std::to_string(++context.memory.last_increment));
  increment.queue = base.queue;
  increment.priority.value = bid.priority;  // No class, or Kueue would reset the value.
  increment.annotations.Edit()[names::kPlanHashAnnotation] = std::move(hash);
  increment.pod_sets.push_back({.name = std::string(context.kind.RoleName(need.role)),
                                .count = bid.count,
                                .divisible = true,
                                .sized = api::Share(std::move(shape))});
  return Write(CreateWorkload{need.for_pod ? ForResizeOf(*need.for_pod, std::move(increment))
                                           : std::move(increment)});
}

// If a request left while Kueue makes room for it, its victims would grow back and go again. Under
// Any even the lowest rank evicts. One for a resize cannot ask for less, so it keeps its rank too.
Bid SeeThrough(const api::Workload& request, Bid bid) {
  if (!IsForResize(request)) return {std::max(1, bid.count), bid.priority};
  return {bid.count > 0 ? bid.count : request.pod_sets.front().count,
          std::max(bid.priority, request.priority.value)};
}

// Kueue has not looked at it yet, but is about to.
bool IsFresh(const AttemptContext& context, const api::Workload& request) {
  return request.Find("QuotaReserved") == nullptr &&
         !context.timers.HasLasted(Timer::kRequestUnseen, std::chrono::seconds(1),
                                   request.meta.uid);
}

// An edit would only make Kueue's admission conflict. The next increment can ask for the rest.
bool Covers(Bid bid, const api::Workload& request) {
  return request.pod_sets.front().count <= bid.count && request.priority.value == bid.priority;
}

Effects Rebid(const WorkloadPtr& increment, Bid bid) {
  if (increment->Reserved() ||
      (increment->pod_sets.front().count == bid.count && increment->priority.value == bid.priority))
    return {};
  api::Workload after = *increment;
  after.pod_sets.front().count = bid.count;
  after.priority.value = bid.priority;
  return Write(EditWorkload{.before = increment, .after = std::move(after)});
}

}  // namespace

Request AskByIncrements(const AttemptContext& context, const std::vector<Need>& needs) {
  Request request;
  std::vector<WorkloadPtr> unwanted;
  for (const WorkloadPtr& increment : context.attempt.increments) {
    context.memory.last_increment =
        std::max(context.memory.last_increment,
                 std::int64_t{api::ParseOrdinal<std::int32_t>(increment->meta.name).value_or(0)});
    if (increment->Usable() || increment->Leaving()) continue;
    if (increment->meta.terminating || !increment->active || increment->Is("Evicted") ||
        increment->pod_sets.size() != 1) {
      request.effects += Abandon(context, increment);  // Kueue or a user has turned it down.
    } else {
      unwanted.push_back(increment);
    }
  }

  std::vector<Bid> bids = needs.empty() ? std::vector<Bid>() : BidsFor(context, needs);
  for (const auto& [need, bid] : std::views::zip(needs, bids) | std::views::take(kMostShapes)) {
    auto shape = TemplateFor(context, need);
    if (!shape) return {.effects = {.questions = {.node_name = std::move(shape.error())}}};
    std::string hash =
        api::HexDigest(fmt::format("{} {} {}", context.kind.RoleName(need.role),
                                   need.for_pod ? need.for_pod->meta.uid : "", api::ToJson(*shape)),
                       16);
    const auto pending = std::ranges::find(unwanted, hash, [](const WorkloadPtr& increment) {
      return increment->Annotation(names::kPlanHashAnnotation);
    });
    if (pending != unwanted.end() && (*pending)->awaits_victims) bid = SeeThrough(**pending, bid);
    const Bid ahead = BidAhead(context, need, hash, bid);
    if (bid.count == 0 && (pending == unwanted.end() || !(*pending)->Reserved())) {
      request.why = "it has its share, and other jobs wait for theirs";
    } else if (pending != unwanted.end()) {
      const bool covered = !need.for_pod && (Covers(bid, **pending) || Covers(ahead, **pending));
      const bool stands = covered && IsFresh(context, **pending);
      if (!stands) request.effects += Rebid(*pending, bid);
      if (request.why.empty()) request.why = WhyPending(**pending);
      // Kueue may set a Workload aside with an equal one, and then gives it no reason.
      if (request.why.empty() && covered && !stands)
        request.why = fmt::format("Workload {} waits in its queue", (*pending)->meta.name);
      unwanted.erase(pending);
    } else if (context.timers.Reached(context.memory.backoff.until)) {
      if (ahead.count > bid.count) NoteAskedAhead(context);
      request.effects += Create(context, need, std::move(*shape), std::move(hash), ahead);
    } else {
      request.why = "the last increment was turned down, so the next is asked for at " +
                    api::FormatTime(context.memory.backoff.until);
    }
  }
  for (const WorkloadPtr& increment : unwanted) request.effects += Retire(increment);
  return request;
}

Effects ShrinkIncrement(const WorkloadPtr& increment, std::int32_t count) {
  api::Workload after = *increment;
  api::PodSet& pod_set = after.pod_sets.front();
  Event event = ReturnedEvent(*increment, pod_set.sized->requests * count);
  if (count == pod_set.Held()) return Retire(increment, std::move(event));
  pod_set.Reclaim(count);
  return Write(SetWorkloadStatus{.before = increment, .after = std::move(after)}, std::move(event));
}

Effects TendIncrements(const AttemptContext& context) {
  Effects effects;
  for (const WorkloadPtr& increment : context.attempt.increments) {
    if (increment->Reserved() && !increment->Leaving()) effects += Rank(context, increment);
    if (!increment->Usable() || increment->Is("PodsReady") || increment->pod_sets.empty()) continue;
    api::Workload after = *increment;
    after.Set("PodsReady", true, "Started", "Readiness is judged on the base", context.now);
    effects += Write(SetWorkloadStatus{.before = increment, .after = std::move(after)},
                     Event{.reason = "QuotaGranted",
                           .message = fmt::format("Workload {} adds {}", increment->meta.name,
                                                  api::ToString(increment->Total()))});
  }
  return effects;
}

}  // namespace quota
