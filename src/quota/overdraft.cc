#include "quota/overdraft.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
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

// A driver is never deleted for quota that it grew into: it goes back to the base's size.
bool Shrink(Pass& pass, const PodPtr& driver) {
  const api::Workload* base = pass.attempt.base.get();
  const api::PodSet* granted = base == nullptr ? nullptr : base->Find(api::Role::kDriver);
  if (granted == nullptr) return false;
  const api::PodShape& spec = driver->sized->shape;
  const api::Sizes sizes = api::SizesOf(granted->sized->shape);
  const api::PodShape shrunk = api::Resized(spec, sizes);
  if (!api::Requests(shrunk).FitsIn(granted->sized->requests)) return false;
  if (shrunk != spec) {
    pass.Write(ResizePod{.pod = driver, .sizes = api::SizesOf(shrunk)},
               Note{.reason = "Overdraft",
                    .message = fmt::format("Resized pod {} back to {}, which its quota covers",
                                           driver->meta.name, api::ToString(api::Requests(shrunk))),
                    .warning = true});
  }
  return true;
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
  pass.Write(
      ReleasePod{.pod = pod, .update = std::move(update), .keep_topology_gate = pool.topology},
      std::move(note));
}

std::vector<PodPtr> SettleUnseated(Pass& pass, Seating& seating, api::Role role) {
  Adopt(pass, seating);
  const WorkloadPtr& base = pass.attempt.base;
  if (seating.unseated.empty()) {
    for (const WorkloadPtr& increment : seating.leaving) Refuse(pass, increment);
    return {};
  }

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
  if (Shrink(pass, staying.front())) return {};
  // It never fit the base. Its increment has the base's priority, so the preemptor outranks it.
  if (std::ranges::any_of(seating.leaving, [](const auto& each) { return each->Is("Evicted"); })) {
    pass.Delete(staying.front());
    return {};
  }
  return staying;
}

}  // namespace quota
