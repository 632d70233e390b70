#include "quota/loss.h"

#include <fmt/format.h>

namespace quota {
namespace {

struct Cause {
  std::string_view label;
  std::string_view words;
};
constexpr Cause kPriority{kCauses[0], "for priority"};
constexpr Cause kFairShare{kCauses[1], "for a fair share"};
constexpr Cause kReclaim{kCauses[2], "to reclaim borrowed quota"};

// A name in another namespace is not for this tenant to learn.
std::string Describe(const Snapshot& snapshot, const api::Workload& preemptor,
                     std::string_view cluster_queue) {
  if (preemptor.meta.ns != snapshot.key.ns)
    return fmt::format("a job of another namespace in ClusterQueue {}", cluster_queue);
  const bool spark = preemptor.job.kind != nullptr;
  return fmt::format("{} {} in queue {}", spark ? "job" : "Workload",
                     spark ? preemptor.job.name : preemptor.meta.name, preemptor.queue);
}

}  // namespace

std::string_view PreemptorOf(const Snapshot& snapshot, const api::Workload& victim) {
  if (!victim.preemptor.empty() || !snapshot.shares) return victim.preemptor;
  const auto yield = snapshot.shares->yields.find(victim.meta.uid);
  return yield == snapshot.shares->yields.end() ? std::string_view() : yield->second.preemptor;
}

Loss LossOf(const Snapshot& snapshot, const Attempt& attempt, const api::Workload& victim) {
  if (!victim.Is("Evicted")) return {.cause = kCauses.back()};
  if (const api::Condition& evicted = *victim.Find("Evicted"); !victim.Preempted())
    return {kCauses.back(), evicted.reason + ": " + evicted.message.str()};

  const std::string_view rule =
      victim.Is("Preempted") ? victim.Find("Preempted")->reason : std::string_view();
  const Preemptor* preemptor = api::Find(snapshot.preemptors, PreemptorOf(snapshot, victim));
  const api::LocalQueue* queue =
      preemptor == nullptr ? nullptr
                           : snapshot.queue_config->FindLocalQueue(preemptor->workload->meta.ns,
                                                                   preemptor->workload->queue);
  if (queue == nullptr) {
    return {rule.starts_with("InCohortReclam") ? kReclaim.label : kCauses.back(),
            "Preempted, by a job that has since gone"};
  }
  Cause cause = rule == "InCohortFairSharing" ? kFairShare : kReclaim;
  if (queue->cluster_queue == victim.cluster_queue) {
    const bool outranks =
        preemptor->priority > (attempt.base ? *attempt.base : victim).priority.value;
    cause = outranks ? kPriority : kFairShare;
  }
  return {cause.label, fmt::format("Preempted {}, by {}", cause.words,
                                   Describe(snapshot, *preemptor->workload, queue->cluster_queue))};
}

}  // namespace quota
