// Stopping a driver in a way that its operator reads correctly.
#pragma once

#include "quota/pass.h"

namespace quota {

// Deletes a released driver so that its job queues again, whatever its restart policy.
void EvictDriver(Pass& pass, std::optional<Note> note = {});

// Says what a released driver waits for, and ends the attempt when its time to start is over.
void WatchDriverStart(Pass& pass);

// Takes the next step of an eviction or a timeout that was begun for this attempt.
void FollowJobEdits(Pass& pass);

}  // namespace quota
