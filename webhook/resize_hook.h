// The hook on pods/resize. Only the leader grows a pod, so that two resizes cannot spend the same
// room: an increase is recorded as a wish and refused, and the ledger applies it.
#pragma once

#include <expected>
#include <functional>
#include <string>

#include "api/pod.h"
#include "quota/actions.h"
#include "webhook/review.h"

namespace webhook {

// Stores the wish on the pod, or removes it when `wish` is empty, and tells the note. An error is
// a message.
using RecordWish = std::function<std::expected<void, std::string>(
    const api::Pod& pod, const std::string& wish, const std::optional<quota::Note>& note)>;

// Records nothing for a dry run, or for a review that is not trusted.
Verdict CheckResize(const Review& review, api::Time now, const RecordWish& record);

}  // namespace webhook
