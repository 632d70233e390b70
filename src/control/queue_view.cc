#include "control/queue_view.h"

#include <algorithm>

#include "control/job_events.h"

namespace control {
namespace {

using namespace std::chrono_literals;

constexpr char kShares[] = "shares";
constexpr char kStarvation[] = "starvation";
// A burst of changes shares one sweep.
constexpr auto kBatchFor = 100ms;
// After a sweep it rests this many times as long, so that sweeps take a bounded share of a core.
constexpr int kRestFactor = 9;
constexpr auto kStarvationInterval = 2s;

bool Waits(const api::Workload& workload) {
  return !workload.IsIncrement() && !workload.Reserved() && !workload.Finished();
}

}  // namespace

QueueView::QueueView(const SharedView& view, const kube::Cache<api::Workload>& workloads,
                     std::function<void(const api::JobKey*)> wake)
    : view_(view),
      workloads_(workloads),
      wake_(std::move(wake)),
      sweeps_("queues", [this](const std::string& key) {
        return key == kShares ? SweepShares() : SweepStarvation();
      }) {}

void QueueView::Start() {
  sweeps_.Add(kShares);
  sweeps_.Start(1);
}

void QueueView::OnWorkload(const api::Workload& workload) {
  if (Waits(workload)) sweeps_.AddAfter(kStarvation, kStarvationInterval);
  sweeps_.AddAfter(kShares, workload.preemptor.empty() ? kBatchFor : 10ms);
}

void QueueView::OnConfig() {
  sweeps_.Add(kStarvation);
  sweeps_.AddAfter(kShares, kBatchFor);
}

void QueueView::OnDemand(const api::JobKey& job, std::optional<quota::Demand> demand) {
  const std::scoped_lock lock(mutex_);
  const auto known = demands_.find(job);
  if (known == demands_.end() ? !demand : demand == known->second) return;
  if (demand) {
    demands_[job] = std::move(*demand);
  } else {
    demands_.erase(known);
  }
  sweeps_.AddAfter(kShares, kBatchFor);
}

void QueueView::AddTo(quota::Snapshot& snapshot) const {
  const std::scoped_lock lock(mutex_);
  snapshot.shares = shares_;
  snapshot.starved = starved_;
}

kube::WorkQueue::Outcome QueueView::SweepShares() {
  const Clock::time_point start = Clock::now();
  if (start < rest_until_)
    return {.again_after = std::chrono::ceil<std::chrono::milliseconds>(rest_until_ - start)};
  std::unique_lock lock(mutex_);
  const quota::Demands demands = demands_;
  lock.unlock();
  quota::SharingOutcome outcome = quota::Share(*view_.QueueConfig(), *view_.Settings(),
                                               workloads_.All(), demands, waiters_, Now());
  waiters_ = std::move(outcome.waiters);
  const auto shares = std::make_shared<const quota::Shares>(std::move(outcome.shares));
  lock.lock();
  const auto before = std::exchange(shares_, shares);
  lock.unlock();
  if (!before) {
    wake_(nullptr);
  } else {
    for (const api::JobKey& job : quota::AffectedJobs(*before, *shares, demands)) wake_(&job);
  }
  rest_until_ = Clock::now() + kRestFactor * (Clock::now() - start);
  return {.again_after = outcome.wake.transform(
              [](api::Time wake) { return std::max(wake - Now(), api::Duration(1)); })};
}

// It runs only while some Workload waits.
kube::WorkQueue::Outcome QueueView::SweepStarvation() {
  const api::Duration patience = view_.Settings()->hold_growth_after;
  const std::vector<quota::WorkloadPtr> workloads = workloads_.All();
  quota::Starved starved;
  if (patience > api::Duration::zero())
    starved = quota::FindStarved(*view_.QueueConfig(), workloads, Now() - patience);
  // A hold outlasts its cause by a sweep. Kueue looks at a waiting Workload again only after a
  // second, and a new increment would take the room first.
  starved.merge(std::exchange(starved_last_time_, starved));
  const bool waiting = !starved.empty() || std::ranges::any_of(workloads, [](const auto& each) {
    return Waits(*each);
  });
  std::unique_lock lock(mutex_);
  if (starved != *starved_) {
    starved_ = std::make_shared<const quota::Starved>(std::move(starved));
    lock.unlock();
    wake_(nullptr);
  }
  return {.again_after = waiting ? std::optional(kStarvationInterval) : std::nullopt};
}

}  // namespace control
