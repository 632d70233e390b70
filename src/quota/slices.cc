// Growth by Kueue's Workload slices: a successor with the total counts replaces the base.
#include <fmt/format.h>

#include <algorithm>

#include "api/hash.h"
#include "api/names.h"
#include "quota/growth.h"
#include "quota/new_workload.h"

namespace quota {
namespace {

using api::Role;

constexpr api::Duration kParkedGrace = std::chrono::seconds(2);

// If Kueue 0.17 meets a conflict while it finishes the old slice, it sets the successor aside
// without a reason, and does not look at it again.
bool IsParked(const api::Workload& slice) {
  const api::Condition* reserved = slice.Find("QuotaReserved");
  return reserved != nullptr && reserved->status == "False" && reserved->message.empty();
}

api::Workload NextSlice(const Pass& pass, std::int32_t count) {
  const api::Workload& base = *pass.attempt.base;
  std::int64_t highest_id = 0;
  for (const PodPtr& pod : pass.attempt.executors) {
    highest_id = std::max(highest_id, pod->number.value_or(0));
  }
  // Several steps can be taken for one highest id, so the replaced slice is in the name too.
  api::Workload slice = CopyOf(pass, base, api::Part::kSlice,
                               fmt::format("e{}-{}", highest_id, api::HexDigest(base.meta.uid, 4)));
  slice.annotations[names::kSliceReplacesAnnotation] = base.meta.ns + "/" + base.meta.name;
  slice.Find(Role::kExecutor)->count = count;
  if (slice.max_seconds) {
    // Kueue would start the clock again for each slice.
    const auto ran =
        std::chrono::floor<std::chrono::seconds>(pass.now - base.Find("Admitted")->since);
    slice.max_seconds = static_cast<std::int32_t>(std::clamp<std::int64_t>(
        *base.max_seconds - base.past_seconds - ran.count(), 1, *base.max_seconds));
  }
  return slice;
}

}  // namespace

std::string AskBySlices(Pass& pass, const std::vector<Need>& needs) {
  const WorkloadPtr& base = pass.attempt.base;
  const WorkloadPtr& next = pass.attempt.next_slice;
  const api::PodSet* executors = base->Find(Role::kExecutor);
  if (pass.report.state != State::kRunning || executors == nullptr) {
    if (next) pass.Retire(next);
    return {};
  }

  // Pod sets cannot be added to a slice, so every need is counted in the base's executors.
  std::string why;
  api::Resources wanted;
  std::int64_t step = pass.settings.increment_size;
  const api::Resources& unit = executors->sized->requests;
  for (const Need& need : needs) {
    const bool expressible = std::ranges::all_of(
        need.sized->requests, [&unit](const auto& request) { return unit[request.first] > 0; });
    if (need.role == Role::kExecutor && expressible) {
      wanted += need.sized->requests * need.count;
      // A step that is too small for one pod, or one resize, would be given back unused.
      step = std::max(step,
                      CountToCover(need.sized->requests * (need.for_pod ? need.count : 1), unit));
    } else {
      why = "slices only add executors with the base's resources; set growth to increments";
    }
  }
  const auto more = static_cast<std::int32_t>(
      std::min({CountToCover(wanted, unit), step, std::int64_t{INT32_MAX} - executors->Held()}));
  // Never below what is held: pods may fill that at any moment.
  const std::int32_t count = executors->Held() + more;

  if (!next) {
    if (more > 0 && pass.Reached(pass.memory.ask_after))
      pass.Write(CreateWorkload{NextSlice(pass, count)});
    return why;
  }
  if (next->meta.terminating || !next->active || next->Find(Role::kExecutor) == nullptr) {
    Refuse(pass, next);
  } else if (IsParked(*next) && pass.HasLasted("parked " + next->meta.uid, kParkedGrace)) {
    pass.Retire(next);
  } else if (!next->Reserved() && next->priority != base->priority) {
    api::Workload after = *next;
    after.priority = base->priority;
    pass.Write(EditWorkload{.before = next, .after = std::move(after)});
  } else if (next->Find(Role::kExecutor)->count != count) {
    // Even when nothing more is wanted. Kueue may be finishing the base for this successor right
    // now, so deleting it could leave the job with no quota at all.
    api::Workload after = *next;
    after.Find(Role::kExecutor)->count = count;
    pass.Write(EditWorkload{.before = next, .after = std::move(after)});
  }
  return why.empty() ? WhyPending(*next) : why;
}

}  // namespace quota
