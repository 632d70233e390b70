#include "quota/growth.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/names.h"
#include "api/strings.h"

namespace quota {
namespace {

using namespace std::chrono_literals;

constexpr api::Duration kFirstPause = 2s;
constexpr api::Duration kLongestPause = 5min;

bool IsSliced(const api::Workload& base) {
  return base.Ours() && !base.Annotation(names::kSliceNameAnnotation).empty();
}

// How many of a grant's pods could be given back if nothing used them.
std::int64_t Returnable(const Grant& grant) {
  const api::Workload& workload = *grant.workload;
  if (workload.part == api::Part::kIncrement) return grant.pod_set->Held();
  if (!IsSliced(workload) || grant.pod_set != workload.Find(api::Role::kExecutor)) return 0;
  const auto floor =
      api::ParseCount<std::int32_t>(workload.Annotation(names::kBaseExecutorsAnnotation));
  return std::max(0, grant.pod_set->Held() - floor.value_or(grant.pod_set->Held()));
}

// Takes up to `most` spare pods out of `room`, and calls `take` for each grant that has some.
template <typename Take>
std::int64_t TakeSpare(const Pool& pool, api::Resources& room, std::int64_t most, Take take) {
  std::int64_t taken = 0;
  for (const Grant& grant : pool.grants) {
    const std::int64_t count =
        std::min({Returnable(grant), grant.unit.TimesIn(room), most - taken});
    if (count <= 0) continue;
    room -= grant.unit * count;
    taken += count;
    take(grant, static_cast<std::int32_t>(count));
  }
  return taken;
}

}  // namespace

std::int64_t CountToCover(const api::Resources& wanted, const api::Resources& unit) {
  std::int64_t count = 0;
  for (const auto& [resource, amount] : wanted) {
    if (amount > 0) count = std::max(count, ((amount - 1) / unit[resource]) + 1);
  }
  return count;
}

void AddNeed(std::vector<Need>& needs, api::Role role, const api::SharedShape& sized) {
  auto need = std::ranges::find_if(needs, [&](const Need& other) {
    return other.role == role && other.sized == sized && !other.for_pod;
  });
  if (need == needs.end()) need = needs.insert(need, {.role = role, .sized = sized});
  ++need->count;
}

std::string Ask(Pass& pass, const std::vector<Need>& needs) {
  const WorkloadPtr& base = pass.attempt.base;
  return base && IsSliced(*base) ? AskBySlices(pass, needs) : AskByIncrements(pass, needs);
}

Note ReturnedNote(const api::Workload& workload, const api::Resources& amount) {
  return {.reason = "QuotaReturned",
          .message = fmt::format("Gave back {} of Workload {}", api::ToString(amount),
                                 workload.meta.name)};
}

void Return(Pass& pass, const WorkloadPtr& workload, api::Role role, std::int32_t count) {
  api::Workload after = *workload;
  api::PodSet& pod_set = *after.Find(role);
  const std::int32_t keep = pod_set.Held() - count;
  Note note = ReturnedNote(*workload, pod_set.sized->requests * count);
  if (workload->part != api::Part::kIncrement) {
    pod_set.count = keep;
    pass.Write(EditWorkload{.before = workload, .after = std::move(after)}, std::move(note));
  } else if (keep == 0) {
    pass.Retire(workload, std::move(note));
  } else {
    pod_set.reclaimable = pod_set.count - keep;
    pass.Write(SetWorkloadStatus{.before = workload, .after = std::move(after)}, std::move(note));
  }
}

void GiveBack(Pass& pass, Seating& seating, api::Duration linger) {
  for (const auto& [increment, reason] : seating.misplaced) {
    Refuse(pass, increment,
           Note{.reason = "FailedToStart",
                .message = fmt::format("Gave back Workload {}: {}", increment->meta.name, reason),
                .warning = true});
  }
  for (Pool& pool : seating.pools) {
    std::vector<api::Time>& since = pass.memory.spare_since[pool.name];
    // Room that an unseated pod does not fit in is still in use by it.
    api::Resources room = seating.unseated.empty() ? pool.room : api::Resources();
    const std::int64_t spare = TakeSpare(pool, room, INT32_MAX, [](const Grant&, std::int32_t) {});
    // A pod that takes spare room takes the newest, so that older room still expires on time.
    since.resize(static_cast<std::size_t>(spare), pass.now);
    const auto due = std::ranges::find_if_not(
        since, [&](api::Time time) { return pass.Reached(time + linger); });
    TakeSpare(pool, pool.room, due - since.begin(),
              [&pass](const Grant& grant, std::int32_t count) {
                Return(pass, grant.workload, *api::ParseRole(grant.pod_set->name), count);
              });
    if (since.empty()) pass.memory.spare_since.erase(pool.name);
  }
}

void Refuse(Pass& pass, const WorkloadPtr& increment, std::optional<Note> note) {
  AttemptMemory& memory = pass.memory;
  const bool preempted =
      increment->Is("Evicted") && increment->Find("Evicted")->reason == "Preempted";
  if (!preempted && !increment->meta.terminating && pass.now >= memory.ask_after) {
    if (pass.now > memory.ask_after + kLongestPause) memory.refused_increments = 0;
    const int doublings = std::min(memory.refused_increments++, 8);
    memory.ask_after = pass.now + std::min(kFirstPause * (1 << doublings), kLongestPause);
  }
  pass.Retire(increment, std::move(note));
}

std::string WhyPending(const api::Workload& workload) {
  if (workload.Reserved()) {
    return fmt::format("Workload {} waits for admission checks", workload.meta.name);
  }
  const api::Condition* reserved = workload.Find("QuotaReserved");
  return reserved == nullptr ? "" : reserved->message;
}

}  // namespace quota
