#include "quota/wishes.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "api/strings.h"
#include "quota/queue_policy.h"

namespace quota {
namespace {

const api::Wish& WishOf(const api::Pod& pod) { return *pod.resizing->wish; }

std::string WishedSize(const api::Pod& pod) {
  return api::ToString(api::Requests(api::Resized(pod.sized->shape, WishOf(pod).containers)));
}

// The spec goes back before the quota does, so that the node cannot grow the pod after all.
bool TakeBackRefusedSize(Pass& pass, const PodPtr& pod) {
  const api::Resizing& resizing = *pod->resizing;
  if (resizing.answer == api::ResizeAnswer::kNone ||
      !api::Grows(resizing.in_force, api::SizesOf(pod->sized->shape))) {
    return false;
  }
  const bool infeasible = resizing.answer == api::ResizeAnswer::kInfeasible;
  const std::string size = api::ToString(pod->sized->requests);
  if (!infeasible &&
      !pass.HasLasted("deferred " + pod->meta.uid + size, pass.settings.resize_timeout)) {
    return false;
  }
  pass.Write(
      ResizePod{.pod = pod, .sizes = api::SizesOf(resizing.in_force)},
      Note{.reason = infeasible ? "ResizeInfeasible" : "ResizeExpired",
           .message = fmt::format("Pod {} stays as it is: its node {} {}", pod->meta.name,
                                  infeasible ? "cannot give it" : "did not in time give it", size),
           .warning = true});
  return true;
}

// Pods with this CPU and memory, where `pod` runs. A resize needs no more of its devices.
Need RoomBeside(const Pass& pass, const PodPtr& pod, const Pool& pool, const api::Resources& size,
                std::int64_t count) {
  const api::PodShape& real = pod->sized->shape;
  // Both are written out, even as 0, so that a LimitRange adds no default.
  const api::Resources both{{api::kCpu, size[api::kCpu]}, {api::kMemory, size[api::kMemory]}};
  api::PodShape shape{
      .containers = {{.name = "resize",
                      .image = real.containers.empty() ? "" : real.containers.back().image,
                      .requests = both,
                      .limits = both}},
      .node_selector = real.node_selector,
      .tolerations = real.tolerations};
  if (pool.topology) shape.topology[names::kUnconstrainedAnnotation] = "true";
  shape = OnFlavors(*pass.snapshot.catalog, pass.attempt.base->cluster_queue,
                    {.flavors = pool.flavors, .topology = pool.topology}, std::move(shape));
  return {.role = pod->role, .sized = api::Share(std::move(shape)), .count = count, .for_pod = pod};
}

// Pods of its present size pass any LimitRange, and can go back one by one after a decrease.
Need WholePods(const Pass& pass, const PodPtr& pod, const Pool& pool,
               const api::Resources& missing) {
  api::Resources unit = pod->sized->requests;
  for (const auto& [resource, amount] : missing) {
    if (unit[resource] == 0) unit.Set(resource, amount);
  }
  return RoomBeside(pass, pod, pool, unit, CountToCover(missing, unit));
}

bool WasTurnedAway(const Pass& pass, const Pool& pool) {
  return std::ranges::any_of(pass.attempt.increments, [&pool](const WorkloadPtr& increment) {
    return increment->Annotation(names::kForPoolAnnotation) == pool.name &&
           !increment->Reserved() && increment->Find("QuotaReserved") != nullptr;
  });
}

// The least that the job would hold with the wish met: its base, and the room asked for.
std::optional<std::string> WhyNever(const Pass& pass, const Pool& pool, const api::Resources& ask) {
  const api::Workload& base = *pass.attempt.base;
  api::Resources total = ask;
  for (const api::PodSet& pod_set : base.pod_sets) {
    if (!pod_set.assignment) continue;
    for (const auto& [resource, flavor] : pod_set.assignment->flavors) {
      if (api::Lookup(pool.flavors, resource) != flavor) continue;
      total += api::Resources{{resource, (pod_set.sized->requests * pod_set.Held())[resource]}};
    }
  }
  return FindBeyondReach(*pass.snapshot.catalog, base.cluster_queue, pool.flavors, total);
}

}  // namespace

std::vector<PodPtr> ReviewResizes(Pass& pass, api::Role role) {
  std::vector<PodPtr> open;
  for (const PodPtr& pod : pass.attempt.Pods(role)) {
    if (!pod->resizing || pod->gated || pod->meta.terminating) continue;
    const api::PodShape& spec = pod->sized->shape;
    if (pod->resizing->wish && api::Resized(spec, WishOf(*pod).containers) == spec) {
      pass.Write(ClearWish{pod});
    } else if (TakeBackRefusedSize(pass, pod) || !pod->resizing->wish) {
      continue;
    } else if (pass.Reached(WishOf(*pod).since + pass.settings.resize_timeout)) {
      pass.Write(ClearWish{pod},
                 Note{.reason = "ResizeExpired",
                      .message = fmt::format(
                          "Pod {} stays as it is: no quota for {} came within {}", pod->meta.name,
                          WishedSize(*pod), api::FormatDuration(pass.settings.resize_timeout)),
                      .warning = true});
    } else {
      open.push_back(pod);
    }
  }
  std::ranges::sort(open, {}, [](const PodPtr& pod) {
    return std::pair(WishOf(*pod).since, std::string_view(pod->meta.name));
  });
  return open;
}

std::vector<Need> ServeWishes(Pass& pass, Seating& seating, const std::vector<PodPtr>& pods) {
  std::vector<Need> needs;
  // What earlier requests will leave over, since they ask for more than they miss.
  api::ByName<api::Resources> coming;
  for (const PodPtr& pod : pods) {
    Pool* pool = seating.Find(pod->pool.str());
    if (pool == nullptr || !seating.unseated.empty()) continue;
    const api::Sizes& sizes = WishOf(*pod).containers;
    const api::Resources extra = (api::ChargeAfter(*pod, sizes) - pod->Charge()).Positive();
    const api::Resources missing = (extra - pool->room).Positive();
    if (missing.empty()) {
      pool->room -= extra;
      pass.Write(
          ResizePod{.pod = pod, .sizes = sizes},
          Note{.reason = "ResizeApplied",
               .message = fmt::format("Resized pod {} to {}", pod->meta.name, WishedSize(*pod))});
      continue;
    }
    if (const auto never = WhyNever(pass, *pool, missing)) {
      pass.Explain({.reason = "ResizeCannotFit",
                    .message = fmt::format("Pod {} cannot grow to {}: {}; ask for less",
                                           pod->meta.name, WishedSize(*pod), *never),
                    .warning = true});
      continue;
    }
    api::Resources& left_over = coming[pool->name];
    if (!missing.FitsIn(left_over)) {
      const Need whole = WholePods(pass, pod, *pool, missing);
      const api::Resources total = whole.sized->requests * whole.count;
      const bool may_fit = !WhyNever(pass, *pool, total);
      if (may_fit) needs.push_back(whole);
      // More memory must not depend on free CPU. Whichever request is admitted ends the other.
      const bool tight = !may_fit || (WasTurnedAway(pass, *pool) && total != missing);
      if (tight) needs.push_back(RoomBeside(pass, pod, *pool, missing, 1));
      left_over += tight ? missing : total;
    }
    left_over -= missing;
    pool->room -= extra - missing;
  }
  return needs;
}

}  // namespace quota
