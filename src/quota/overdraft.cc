#include "quota/overdraft.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "quota/driver.h"
#include "quota/growth.h"

namespace quota {
namespace {

// The two caches lag differently, and Kueue finishes a slice just before it admits the next.
constexpr api::Duration kBeforeReporting = std::chrono::seconds(1);

void Adopt(Pass& pass, Seating& seating) {
  std::erase_if(seating.unseated, [&](const PodPtr& pod) {
    Pool* pool = seating.FindRoom(*pod);
    if (pool == nullptr) return false;
    Release(pass, *pool, pod);
    ++seating.seated;
    return true;
  });
}

// Takes as much of `excess` off the container as leaves it `floor`. A limit that equals the request
// goes down with it, since a resize may not change the QoS class.
void Trim(api::Container& size, const api::Resources& floor, api::Resources& excess) {
  for (const auto& [resource, request] : api::Resources(size.requests)) {
    const std::int64_t cut = std::min(excess[resource], request - floor[resource]);
    if (cut <= 0) continue;
    if (size.limits[resource] == request) size.limits.Set(resource, request - cut);
    size.requests.Set(resource, request - cut);
    excess.Set(resource, excess[resource] - cut);
  }
}

// A driver is never deleted for quota that it grew into: it shrinks to what its pool still covers.
bool Shrink(Pass& pass, Seating& seating, const PodPtr& driver) {
  const Pool* pool = seating.Find(driver->pool.str());
  // If its pool is gone it can move back to the base's, which comes first, unless it runs
  // elsewhere.
  if (pool == nullptr && !seating.pools.empty() && seating.pools.front().Suits(*driver))
    pool = &seating.pools.front();
  const api::PodSet* granted =
      pass.attempt.base ? pass.attempt.base->Find(api::Role::kDriver) : nullptr;
  if (pool == nullptr || granted == nullptr) return false;
  api::Resources excess = (driver->sized->requests - pool->room).Positive();
  if (excess.empty()) return true;  // The node has yet to put the smaller size in force.

  api::Sizes sizes = api::SizesOf(driver->sized->shape);
  for (const api::Container& original : api::SizesOf(granted->sized->shape)) {
    const auto size = std::ranges::find(sizes, original.name, &api::Container::name);
    if (size != sizes.end()) Trim(*size, original.requests, excess);
  }
  const auto is_for_resize = [](const WorkloadPtr& increment) {
    return !increment->Annotation(names::kForPoolAnnotation).empty();
  };
  if (!sizes.empty() && !seating.leaving.empty() &&
      std::ranges::all_of(seating.leaving, is_for_resize)) {
    // The operator's base may not name the container that grew. Spark's own is the largest.
    Trim(*std::ranges::max_element(sizes, {},
                                   [](const auto& size) { return size.requests[api::kMemory]; }),
         {{api::kCpu, 1}, {api::kMemory, 1}}, excess);
  }
  if (!excess.Positive().empty()) return false;
  const std::string size = api::ToString(api::Requests(api::Resized(driver->sized->shape, sizes)));
  pass.Write(ResizePod{.pod = driver, .sizes = std::move(sizes)},
             Note{.reason = "Overdraft",
                  .message = fmt::format("Resized pod {} back to {}, which its quota covers",
                                         driver->meta.name, size),
                  .warning = true});
  return true;
}

// Increments that must be vacated keep only what the uncovered pods use, so that one slow pod does
// not hold them all.
void ShrinkLeaving(Pass& pass, const Seating& seating, api::Role role) {
  if (seating.leaving.empty() ||
      !pass.HasLasted(fmt::format("leaving {}", pass.Name(role)), kUsualStop))
    return;
  for (const auto& [increment, spare] : FindSpare(role, seating.leaving, seating.unseated)) {
    if (spare == increment->Find(role)->Held()) {
      Refuse(pass, increment);
    } else if (spare > 0) {
      Return(pass, increment, role, spare);
    }
  }
}

Note RemovalNote(const Pass& pass, const Seating& seating, std::int64_t count) {
  if (seating.leaving.empty()) {
    return {.reason = "Overdraft",
            .message = fmt::format("Deleting {} that ran for {} without quota", pass.Count(count),
                                   api::FormatDuration(pass.settings.overdraft_deadline)),
            .warning = true};
  }
  const api::Workload& increment = *seating.leaving.front();
  return {.reason = "ExecutorsEvicted",
          .message = fmt::format(
              "Deleting {}, because Workload {} must give up its quota{}", pass.Count(count),
              increment.meta.name,
              increment.Is("Evicted") ? ": " + increment.Find("Evicted")->message : "")};
}

}  // namespace

void Release(Pass& pass, Pool& pool, const PodPtr& pod, std::optional<Note> note) {
  pool.room -= pool.Seat(pod->Charge());
  api::PodUpdate update = pod->gated ? *pool.update : api::PodUpdate();
  update.labels[names::kPoolLabel] = pool.name;
  if (!pod->gated && pod->pool.empty()) update.labels[names::kUnplacedLabel] = "true";
  if (!pod->queued) update.labels[names::kQueuedLabel] = "true";
  if (pod->job_name.empty()) update.labels[names::kAppNameLabel] = pass.snapshot.key.name;
  pass.Write(
      ReleasePod{.pod = pod, .update = std::move(update), .keep_topology_gate = pool.topology},
      std::move(note));
}

std::vector<PodPtr> SettleUnseated(Pass& pass, Seating& seating, api::Role role) {
  Adopt(pass, seating);
  const WorkloadPtr& base = pass.attempt.base;
  // Pods that slipped past the gate never rested on an increment, so none waits for them.
  if (std::ranges::all_of(seating.unseated, [](const PodPtr& pod) { return pod->pool.empty(); })) {
    for (const WorkloadPtr& increment : std::exchange(seating.leaving, {})) Refuse(pass, increment);
  }
  if (seating.unseated.empty()) return {};
  ShrinkLeaving(pass, seating, role);

  const auto still_holds = [](const WorkloadPtr& workload) {
    return workload && workload->Leaving() && workload->active;
  };
  if (!still_holds(base) && std::ranges::none_of(seating.leaving, still_holds) &&
      pass.HasLasted(fmt::format("unseated {}", pass.Name(role)), kBeforeReporting)) {
    pass.report.overdraft += std::ssize(seating.unseated);
  }
  if (base && base->Leaving()) return {};  // The whole attempt is being stopped.

  std::vector<PodPtr> staying = seating.unseated;
  std::erase_if(staying, [](const PodPtr& pod) { return pod->meta.terminating; });
  if (staying.empty()) return {};
  if (seating.leaving.empty() && !pass.HasLasted(fmt::format("overdrawn {}", pass.Name(role)),
                                                 pass.settings.overdraft_deadline)) {
    return staying;
  }

  if (role == api::Role::kExecutor) {
    std::optional<Note> note = RemovalNote(pass, seating, std::ssize(staying));
    for (const PodPtr& pod : staying) pass.Delete(pod, std::exchange(note, std::nullopt));
    return {};
  }
  if (Shrink(pass, seating, staying.front())) return {};
  // It never fit the base. Its increment has the base's priority, so the preemptor outranks it.
  if (std::ranges::any_of(seating.leaving, [](const auto& each) { return each->Is("Evicted"); })) {
    EvictDriver(pass);
    return {};
  }
  return staying;
}

}  // namespace quota
