#include "status/fields.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "api/json_object.h"

namespace status {
namespace {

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

// Empty if there is no difference.
std::string StatesPatch(const ExecutorStates* from, const ExecutorStates* to) {
  if (to == nullptr) return from == nullptr ? "" : "null";
  const ExecutorStates none;
  const ExecutorStates& before = from == nullptr ? none : *from;
  api::JsonObject patch;
  for (const auto& [name, state] : before) {
    if (!to->contains(name)) patch.Add(name, "null");
  }
  for (const auto& [name, state] : *to) {
    const auto old = before.find(name);
    if (old != before.end() && old->second == state) continue;
    patch.AddText(name, kStateNames[std::to_underlying(state)]);
  }
  return patch.Dump();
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
  api::JsonObject patch;
  const auto add = [&](const char* field, const auto& before, const auto& after) {
    if (before != after) patch.Add(field, after ? std::to_string(*after) : "null");
  };
  add(kActiveField, from.active, to.active);
  add(kReadyField, from.ready, to.ready);
  add(kMaxIdField, from.max_id, to.max_id);
  patch.AddUnlessEmpty(kStateField, StatesPatch(from.states.get(), to.states.get()));
  std::string text = patch.Dump();
  if (text == "{}") return std::nullopt;
  return text;
}

}  // namespace status
