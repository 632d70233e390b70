// Growth by increments: further small Workloads beside the base, which Kueue may admit in part and
// preempts before any base.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "api/hash.h"
#include "api/names.h"
#include "api/strings.h"
#include "quota/growth.h"
#include "quota/new_workload.h"

namespace quota {
namespace {

// Bounds the Workloads that one job with odd pods can keep pending.
constexpr std::size_t kMostShapes = 16;

// Kueue places each increment alone, so a required topology domain must be named outright.
void PinDomain(Pass& pass, const api::PodSet& granted, api::PodShape& shape) {
  const std::string level(api::Lookup(shape.topology, names::kRequiredTopologyAnnotation));
  if (level.empty() || !granted.assignment) return;
  const api::StringMap* labels = &granted.assignment->first_domain;
  // An assignment that reaches down to nodes names only the node.
  const std::string_view node = api::Lookup(*labels, "kubernetes.io/hostname");
  if (!labels->contains(level) && !node.empty()) {
    labels = api::Find(pass.snapshot.node_labels, node);
    if (labels == nullptr) {
      pass.outcome.node_name = node;
      return;
    }
  }
  if (const auto label = labels->find(level); label != labels->end()) {
    shape.node_selector.insert(*label);
  }
}

api::PodShape TemplateFor(Pass& pass, const Need& need) {
  const api::Workload& base = *pass.attempt.base;
  api::PodShape shape = need.sized->shape;
  if (need.for_pod) return shape;
  const api::Catalog& catalog = *pass.snapshot.catalog;
  const api::PodSet* granted = base.Find(need.role);
  if (granted != nullptr && !pass.settings.allow_other_flavors &&
      CanShareFlavors(catalog, *granted, *need.sized)) {
    shape = OnFlavors(catalog, base.cluster_queue, *granted->assignment, std::move(shape));
  }
  // Groups and slices of pods make sense only for the base's own count.
  std::erase_if(shape.topology, [](const auto& annotation) {
    return annotation.first != names::kRequiredTopologyAnnotation &&
           annotation.first != names::kPreferredTopologyAnnotation &&
           annotation.first != names::kUnconstrainedAnnotation;
  });
  if (granted != nullptr) PinDomain(pass, *granted, shape);
  return shape;
}

// A driver's room is as dear as the base, but what it grew into must be preempted first.
std::int32_t PriorityFor(const Pass& pass, const Need& need) {
  if (need.role == api::Role::kExecutor) return pass.settings.increment_priority;
  const std::int32_t base = pass.attempt.base->priority.value;
  return need.for_pod && base > INT32_MIN ? base - 1 : base;
}

void Create(Pass& pass, const Need& need, api::PodShape shape, std::string hash,
            std::int32_t count) {
  const api::Workload& base = *pass.attempt.base;
  api::Workload increment =
      NewWorkload(pass, api::Part::kIncrement, std::to_string(++pass.memory.last_increment));
  increment.queue = base.queue;
  increment.priority.value = PriorityFor(pass, need);  // No class, or Kueue would reset the value.
  increment.annotations[names::kPlanHashAnnotation] = std::move(hash);
  if (need.for_pod) increment.annotations[names::kForPoolAnnotation] = need.for_pod->pool.str();
  increment.pod_sets.push_back({.name = std::string(pass.Name(need.role)),
                                .count = count,
                                .sized = api::Share(std::move(shape))});
  pass.Write(CreateWorkload{std::move(increment)});
}

void Recount(Pass& pass, const WorkloadPtr& increment, std::int32_t count) {
  if (increment->Reserved() || increment->pod_sets.front().count == count) return;
  api::Workload after = *increment;
  after.pod_sets.front().count = count;
  pass.Write(EditWorkload{.before = increment, .after = std::move(after)});
}

// The increments that still ask, after getting rid of those that Kueue or a user turned down.
std::vector<WorkloadPtr> Pending(Pass& pass) {
  std::vector<WorkloadPtr> pending;
  for (const WorkloadPtr& increment : pass.attempt.increments) {
    pass.memory.last_increment =
        std::max(pass.memory.last_increment,
                 std::int64_t{api::ParseOrdinal<std::int32_t>(increment->meta.name).value_or(0)});
    if (increment->Usable() || increment->Leaving()) continue;
    if (increment->meta.terminating || !increment->active || increment->Is("Evicted") ||
        increment->pod_sets.size() != 1) {
      Refuse(pass, increment);
    } else {
      pending.push_back(increment);
    }
  }
  return pending;
}

}  // namespace

std::string AskByIncrements(Pass& pass, const std::vector<Need>& needs) {
  std::vector<WorkloadPtr> unwanted = Pending(pass);
  std::string why;
  for (const Need& need : std::span(needs).first(std::min(needs.size(), kMostShapes))) {
    api::PodShape shape = TemplateFor(pass, need);
    std::string hash =
        api::HexDigest(fmt::format("{} {} {}", pass.Name(need.role),
                                   need.for_pod ? need.for_pod->meta.uid : "", api::ToJson(shape)),
                       16);
    const auto count = static_cast<std::int32_t>(std::min<std::int64_t>(
        need.count, need.for_pod ? INT32_MAX : pass.settings.increment_size));
    const auto pending = std::ranges::find(unwanted, hash, [](const WorkloadPtr& increment) {
      return increment->Annotation(names::kPlanHashAnnotation);
    });
    if (pending != unwanted.end()) {
      Recount(pass, *pending, count);
      if (why.empty()) why = WhyPending(**pending);
      unwanted.erase(pending);
    } else if (pass.Reached(pass.memory.ask_after)) {
      Create(pass, need, std::move(shape), std::move(hash), count);
    } else {
      why = "the last increment was turned down, so the next is asked for at " +
            api::FormatTime(pass.memory.ask_after);
    }
  }
  for (const WorkloadPtr& increment : unwanted) pass.Retire(increment);
  return why;
}

}  // namespace quota
