#include "status/fields.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "api/json_writer.h"

namespace status {
namespace {

using nlohmann::json;

// In the order of ExecutorState.
constexpr std::array<std::string_view, 5> kStateNames{"PENDING", "RUNNING", "COMPLETED", "FAILED",
                                                      "UNKNOWN"};

ExecutorState ParseState(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  return found == kStateNames.end() ? ExecutorState::kUnknown
                                    : static_cast<ExecutorState>(found - kStateNames.begin());
}

std::optional<std::int32_t> DecodeCount(api::Json count) {
  using Limits = std::numeric_limits<std::int32_t>;
  return count.Integer().transform([](std::int64_t number) {
    return static_cast<std::int32_t>(
        std::clamp<std::int64_t>(number, Limits::min(), Limits::max()));
  });
}

json StatesPatch(const ExecutorStates& before, const ExecutorStates& after) {
  json patch = json::object();
  for (const auto& [name, state] : before) {
    if (!after.contains(name)) patch[name] = nullptr;
  }
  for (const auto& [name, state] : after) {
    const auto old = before.find(name);
    if (old != before.end() && old->second == state) continue;
    patch[name] = kStateNames[std::to_underlying(state)];
  }
  return patch;
}

}  // namespace

Fields DecodeFields(api::Json status) {
  Fields fields{.active = DecodeCount(status[kActiveField]),
                .ready = DecodeCount(status[kReadyField]),
                .max_id = status[kMaxIdField].Integer()};
  if (status[kStateField]) {
    ExecutorStates states;
    for (const auto& [name, state] : status[kStateField].Members()) {
      states.emplace(name, ParseState(state.Text()));
    }
    fields.states = std::make_shared<const ExecutorStates>(std::move(states));
  }
  return fields;
}

std::optional<std::string> MergePatch(const Fields& from, const Fields& to) {
  json patch;
  const auto add = [&](const char* field, const auto& before, const auto& after) {
    if (before != after) patch[field] = after ? json(*after) : json();
  };
  add(kActiveField, from.active, to.active);
  add(kReadyField, from.ready, to.ready);
  add(kMaxIdField, from.max_id, to.max_id);
  if (to.states) {
    const ExecutorStates none;
    json states = StatesPatch(from.states ? *from.states : none, *to.states);
    if (!states.empty()) patch[kStateField] = std::move(states);
  } else if (from.states) {
    patch[kStateField] = nullptr;
  }
  if (patch.empty()) return std::nullopt;
  return api::Dump(patch);
}

}  // namespace status
