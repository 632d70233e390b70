// The phases of an attempt. Settle picks the first that applies.
#pragma once

#include "quota/pass.h"

namespace quota {

// The driver is finished or gone: give back each grant as its pods go.
void End(Pass& pass);
// The base must be vacated: stop the released pods, then hand it back to the queue.
void Vacate(Pass& pass);
// The base is missing or not admitted: keep it true to the job, and say why it waits.
void Wait(Pass& pass);
// The base is admitted: release pods, ask for more, give back the rest.
void Run(Pass& pass);

// Parts that several phases share.

// Asks for nothing more, and gives back each increment as its pods go.
void ShrinkWithPods(Pass& pass);
// The job's earlier attempts that still decide when the next may start: a deactivated base holds
// it, and an evicted one passes on its backoff. True if it must not start yet.
bool HeldByEarlierAttempt(Pass& pass);
// Moves the requeue count and execution time of an evicted or failed attempt to this one's base,
// and then deletes the finished Workloads of earlier attempts.
void Inherit(Pass& pass);
// Passes a changed queue or priority on to the base, as far as Kueue allows.
void FollowJob(Pass& pass);
// Deletes a job that Kueue deactivated long enough ago, if the admin wants that.
void ApplyRetention(Pass& pass, const api::Workload& base);
// Takes back a suspension of ours once its attempt has stopped.
void ResumeIfStopped(Pass& pass);

}  // namespace quota
