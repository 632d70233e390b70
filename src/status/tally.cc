#include "status/tally.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "api/strings.h"

namespace status {
namespace {

ExecutorState StateOf(api::Phase phase) {
  switch (phase) {
    case api::Phase::kPending:
      return ExecutorState::kPending;
    case api::Phase::kRunning:
      return ExecutorState::kRunning;
    case api::Phase::kSucceeded:
      return ExecutorState::kCompleted;
    case api::Phase::kFailed:
      return ExecutorState::kFailed;
    case api::Phase::kUnknown:
      break;
  }
  return ExecutorState::kUnknown;
}

bool Ended(ExecutorState state) {
  return state == ExecutorState::kCompleted || state == ExecutorState::kFailed;
}

void Recall(const Fields& recorded, Memory& memory) {
  memory.had_executor = recorded.Any();
  memory.max_id = recorded.max_id;
  if (!recorded.states) return;
  for (const auto& [name, state] : *recorded.states) {
    // Spark ends an executor's name with its id, which is all the age that a record has.
    memory.entries[name] = {.number = api::ParseOrdinal<std::int64_t>(name).value_or(0),
                            .state = state};
  }
}

void StartOver(const Observation& seen, Memory& memory) {
  memory = {.application_uid = seen.meta.uid,
            .attempt = seen.application.attempt,
            .previous_driver_uid =
                memory.driver_uid.empty() ? memory.previous_driver_uid : memory.driver_uid};
}

// An id comes again when the user chose it, and when an application is made again under its name.
bool MayBeCurrent(const api::Pod& pod, const Observation& seen) {
  return pod.app_id == seen.application.app_id && pod.meta.created >= seen.meta.created;
}

const api::Pod* CurrentDriver(const Observation& seen, const Memory& memory) {
  const auto rank = [](const api::Pod& pod) {
    return std::pair(pod.meta.created, !pod.meta.terminating);
  };
  const api::Pod* newest = nullptr;
  for (const auto& pod : seen.pods) {
    // One that still runs is not past: the pod cache can show a driver before its attempt.
    const bool past =
        pod->meta.uid == memory.previous_driver_uid && (pod->meta.terminating || pod->Finished());
    const bool current = pod->role == api::Role::kDriver && MayBeCurrent(*pod, seen) && !past &&
                         (pod->owner_uid.empty() || pod->owner_uid == seen.meta.uid);
    if (current && (newest == nullptr || rank(*pod) > rank(*newest))) newest = pod.get();
  }
  return newest;
}

bool IsCurrentExecutor(const api::Pod& pod, const Observation& seen, const Memory& memory,
                       const api::Pod* driver) {
  if (pod.role != api::Role::kExecutor || !MayBeCurrent(pod, seen)) return false;
  if (pod.owner_uid.empty()) {  // A StatefulSet or Deployment made it.
    return !seen.application.id_repeats || driver == nullptr ||
           pod.meta.created >= driver->meta.created;
  }
  return memory.driver_uid.empty() ? pod.owner_uid != memory.previous_driver_uid
                                   : pod.owner_uid == memory.driver_uid;
}

// Running executors stay, oldest first, so that a full table does not churn. Then come those that
// ended, and last those that are gone, both newest first.
void Trim(std::map<std::string, Memory::Entry>& entries, std::size_t cap) {
  using Position = std::map<std::string, Memory::Entry>::iterator;
  std::vector<Position> order;
  order.reserve(entries.size());
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) order.push_back(entry);
  std::ranges::stable_sort(order, {}, [](Position position) {
    const Memory::Entry& entry = position->second;
    const int tier = entry.gone ? 2 : static_cast<int>(Ended(entry.state));
    const auto created = entry.created.time_since_epoch().count();
    return tier == 0 ? std::tuple(tier, created, entry.number)
                     : std::tuple(tier, -created, ~entry.number);
  });
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (const Position position : order) {
    bytes += position->first.size() + sizeof(R"("":"COMPLETED",)");
    if (++count > cap || bytes > kMaxStateBytes) entries.erase(position);
  }
}

std::shared_ptr<const ExecutorStates> States(const Memory& memory, Stage stage) {
  if (memory.entries.empty()) return nullptr;
  const ExecutorState of_vanished = stage == Stage::kSucceeded ? ExecutorState::kCompleted
                                    : stage == Stage::kFailed  ? ExecutorState::kFailed
                                                               : ExecutorState::kUnknown;
  ExecutorStates states;
  for (const auto& [name, entry] : memory.entries) {
    states.emplace_hint(states.end(), name,
                        entry.gone && !Ended(entry.state) ? of_vanished : entry.state);
  }
  return std::make_shared<const ExecutorStates>(std::move(states));
}

}  // namespace

Fields Tally(const Observation& seen, const api::Settings& settings, Memory& memory) {
  const Application& application = seen.application;
  if (memory.application_uid != seen.meta.uid) {
    StartOver(seen, memory);
    if (application.stage != Stage::kRestarting) Recall(application.recorded, memory);
  } else if (memory.attempt != application.attempt) {
    StartOver(seen, memory);
  }
  if (application.stage == Stage::kSuspended ||
      (application.stage == Stage::kRestarting && application.id_repeats)) {
    StartOver(seen, memory);
    return {};
  }

  const api::Pod* driver = CurrentDriver(seen, memory);
  if (driver != nullptr && driver->meta.uid != memory.driver_uid) {
    if (!memory.driver_uid.empty()) StartOver(seen, memory);
    memory.driver_uid = driver->meta.uid;
  }

  const bool keep_states = application.dynamic_allocation && settings.executor_state;
  if (!keep_states) memory.entries.clear();
  for (auto& [name, entry] : memory.entries) entry.gone = true;
  const auto remember = [&](const api::Pod& pod, bool gone) {
    memory.had_executor = true;
    memory.max_id = std::max(memory.max_id, pod.number);
    if (!keep_states) return;
    memory.entries[pod.meta.name] = {.created = pod.meta.created,
                                     .number = pod.number.value_or(0),
                                     .state = StateOf(pod.phase),
                                     .gone = gone};
  };

  for (const auto& pod : seen.departed) {
    if (IsCurrentExecutor(*pod, seen, memory, driver)) remember(*pod, true);
  }
  std::int32_t active = 0;
  std::int32_t ready = 0;
  for (const auto& pod : seen.pods) {
    if (!IsCurrentExecutor(*pod, seen, memory, driver)) continue;
    remember(*pod, false);
    const bool running = pod->phase == api::Phase::kRunning;
    if (running || pod->phase == api::Phase::kPending) ++active;
    if (running && pod->ready && !pod->meta.terminating) ++ready;
  }
  Trim(memory.entries, static_cast<std::size_t>(settings.max_tracked_executors));

  Fields fields{.states = States(memory, application.stage)};
  if (application.dynamic_allocation) fields.max_id = memory.max_id;
  if (memory.had_executor && settings.executor_counts) {
    fields.active = active;
    fields.ready = ready;
  }
  return fields;
}

}  // namespace status
