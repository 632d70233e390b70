// One attempt's share of a call to Settle: what it sees, and the ways to record a decision.
#pragma once

#include <set>
#include <string>

#include "quota/attempt.h"

namespace quota {

class Pass {
 public:
  Pass(const Snapshot& whole, const Attempt& one, Outcome& into, AttemptMemory remembered,
       api::Time time);

  const Snapshot& snapshot;
  const api::Settings& settings;
  const Attempt& attempt;
  Outcome& outcome;
  const api::Time now;
  AttemptMemory memory;
  Report report;

  // An object takes one write in a pass, since a second would conflict. The first wins, and the
  // change that it causes brings another pass.
  void Write(Change change, std::optional<Note> note = {});
  // One step toward being rid of a Workload: delete it, and then drop its finalizer.
  void Retire(const WorkloadPtr& workload, std::optional<Note> note = {});
  void Delete(const PodPtr& pod, std::optional<Note> note = {});

  // Says what the job waits for, in the report and as a note.
  void Explain(Note note);

  // Whether `time` has come. If not, asks to be woken then.
  bool Reached(api::Time time);
  // Whether every pass for the last `duration` has asked about `what`.
  bool HasLasted(const std::string& what, api::Duration duration);

  [[nodiscard]] bool IsCluster() const { return snapshot.key.kind == api::JobKind::kCluster; }
  [[nodiscard]] std::string_view Name(api::Role role) const {
    return api::RoleName(snapshot.key.kind, role);
  }
  // "1 executor", "3 workers".
  [[nodiscard]] std::string Count(std::int64_t count, api::Role role = api::Role::kExecutor) const;

 private:
  std::map<std::string, api::Time> earlier_since_;
  std::set<std::string> written_;
};

}  // namespace quota
