#include "quota/pass.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "api/names.h"

namespace quota {

const api::Meta& Target(const Change& change) {
  return std::visit(
      [](const auto& each) -> const api::Meta& {
        if constexpr (requires { each.pod; }) {
          return each.pod->meta;
        } else if constexpr (requires { each.job; }) {
          return each.job->meta;
        } else if constexpr (requires { each.before; }) {
          return each.before->meta;
        } else if constexpr (requires { each.workload.meta; }) {
          return each.workload.meta;
        } else {
          return each.workload->meta;
        }
      },
      change);
}

Pass::Pass(const Snapshot& whole, const Attempt& one, Outcome& into, AttemptMemory remembered,
           api::Time time)
    : snapshot(whole),
      settings(whole.settings),
      attempt(one),
      outcome(into),
      now(time),
      memory(std::move(remembered)),
      earlier_since_(std::exchange(memory.since, {})) {}

void Pass::Write(Change change, std::optional<Note> note) {
  const api::Meta& target = Target(change);
  if (written_.insert(target.uid + target.name).second) {
    outcome.actions.push_back({.change = std::move(change), .note = std::move(note)});
  }
}

void Pass::Retire(const WorkloadPtr& workload, std::optional<Note> note) {
  if (!workload->meta.terminating) {
    Write(DeleteWorkload{workload}, std::move(note));
  } else if (std::ranges::contains(workload->finalizers, names::kFinalizer)) {
    Write(DropFinalizer{workload});
  }
}

void Pass::Delete(const PodPtr& pod, std::optional<Note> note) {
  if (!pod->meta.terminating) Write(DeletePod{pod}, std::move(note));
}

void Pass::Explain(Note note) {
  if (report.why.empty()) report.why = note.message;
  outcome.notes.push_back(std::move(note));
}

bool Pass::Reached(api::Time time) {
  if (now >= time) return true;
  outcome.wake = std::min(outcome.wake.value_or(time), time);
  return false;
}

bool Pass::HasLasted(const std::string& what, api::Duration duration) {
  const auto earlier = earlier_since_.find(what);
  const api::Time start = earlier == earlier_since_.end() ? now : earlier->second;
  memory.since[what] = start;
  return Reached(start + duration);
}

std::string Pass::Count(std::int64_t count, api::Role role) const {
  return fmt::format("{} {}{}", count, Name(role), count == 1 ? "" : "s");
}

}  // namespace quota
