#include "quota/share/shares.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "quota/share/allocation.h"
#include "quota/share/free_room.h"
#include "quota/share/truce.h"
#include "quota/share/yields.h"

namespace quota {
namespace {

using namespace std::chrono_literals;
using Columns = std::set<QuotaTree::Column>;

// A job that leaves free room untaken for this long waits for something else, such as a taint or an
// admission check. The others may then have that room for a while.
constexpr api::Duration kTimeToTake = 10s;
constexpr api::Duration kPassedOver = 1min;

// One claim, measured against both allocations.
struct Standing {
  const Claim* claim = nullptr;
  std::int64_t fair = 0;
  std::int64_t reachable = 0;
  std::vector<std::int64_t> surplus;  // By batch: the pods with quota that preemption may take.
  QuotaTree::Load next;               // Of the first waiting pod within its share.
  std::int64_t lacking = 0;           // The waiting pods within its share.
  double share = 0;
  bool passed_over = false;
  bool may_preempt = false;
};

bool Uses(const QuotaTree::Load& load, const Columns& columns) {
  return std::ranges::any_of(load,
                             [&columns](const auto& each) { return columns.contains(each.first); });
}

bool Uses(const Claim& claim, const Columns& columns) {
  return std::ranges::any_of(claim.batches,
                             [&columns](const Batch& batch) { return Uses(batch.load, columns); });
}

// The sharing of one cohort, or of a queue that has none.
class Sharing {
 public:
  Sharing(const QuotaTree& tree, const api::Settings& settings, const Waiters& waiters,
          const Truce& truce, api::Time now, SharingOutcome& outcome)
      : tree_(tree),
        settings_(settings),
        waiters_(waiters),
        truce_(truce),
        now_(now),
        outcome_(outcome) {}

  // Returns the increments, with their surplus.
  std::vector<Holding> Run(std::vector<Claim> claims) {
    std::erase_if(claims, [](const Claim& claim) { return claim.batches.empty(); });
    std::ranges::for_each(claims, std::bind_front(&Sharing::Enter, this));
    RankHoldings();
    if (!AllFit()) {
      Measure(claims);
      Contend();
    }
    std::vector<Holding> holdings;
    for (const Standing& standing : standings_) {
      for (const auto& [batch, surplus] :
           std::views::zip(standing.claim->batches, standing.surplus)) {
        if (batch.increment)
          holdings.push_back({batch.increment, standing.claim->priority, surplus,
                              IsMisranked(standing, *batch.increment)});
      }
    }
    return holdings;
  }

 private:
  bool Reached(api::Time time) {
    if (now_ < time) outcome_.wake = std::min(outcome_.wake.value_or(time), time);
    return now_ >= time;
  }

  [[nodiscard]] const Waiter* Before(const Claim& claim) const {
    const auto found = waiters_.find(claim.job);
    return found == waiters_.end() ? nullptr : &found->second;
  }

  void Enter(Claim& claim) {
    Standing& standing = standings_.emplace_back(Standing{.claim = &claim});
    const Waiter* before = Before(claim);
    if (before != nullptr && before->fits_since && claim.waiting > 0 && !claim.preempting &&
        claim.held <= before->held && Reached(*before->fits_since + kTimeToTake) &&
        !Reached(*before->fits_since + kTimeToTake + kPassedOver)) {
      standing.passed_over = true;
      outcome_.waiters[claim.job] = *before;
      std::erase_if(claim.batches, [](const Batch& batch) { return !batch.increment; });
    }
    standing.surplus.resize(claim.batches.size());
  }

  // As it is just after its admission, when it still has the rank of a request.
  [[nodiscard]] bool IsMisranked(const Standing& standing, const api::Workload& increment) const {
    const auto share = outcome_.shares.jobs.find(standing.claim->job);
    const bool listed = share != outcome_.shares.jobs.end();
    if (listed && share->second.surplus.contains(increment.meta.uid)) return false;
    return increment.priority.value <
           PriorityAt(listed ? share->second.holding_rank : 0, settings_);
  }

  // So that a newcomer takes the executors of the job with the lowest priority first.
  void RankHoldings() {
    std::set<std::int32_t, std::greater<>> priorities;
    for (const Standing& standing : standings_) priorities.insert(standing.claim->priority);
    for (const Standing& standing : standings_) {
      const auto higher = static_cast<std::int32_t>(
          std::distance(priorities.begin(), priorities.find(standing.claim->priority)));
      if (higher == 0) continue;
      JobShare& share = outcome_.shares.jobs[standing.claim->job];
      share.holding_rank = std::min(higher, rank::kLastHolding);
    }
  }

  [[nodiscard]] bool AllFit() const {
    QuotaTree tree = tree_;
    for (const Standing& standing : standings_) {
      for (const Batch& batch : standing.claim->batches) {
        const double more = batch.increment ? 0 : static_cast<double>(batch.count);
        if (!tree.Fits(standing.claim->queue, batch.load, more)) return false;
        tree.Add(standing.claim->queue, batch.load, more);
      }
    }
    return true;
  }

  void Measure(const std::vector<Claim>& claims) {
    const Allocation fair = FairAllocation(tree_, claims);
    const Allocation reachable = ReachableAllocation(tree_, claims, fair);
    for (const auto& [standing, by_right, by_policy] :
         std::views::zip(standings_, fair, reachable)) {
      const Claim& claim = *standing.claim;
      std::vector<double> usage = claim.base;
      for (const auto& [batch, one, other, surplus] :
           std::views::zip(claim.batches, by_right, by_policy, standing.surplus)) {
        standing.fair += one;
        standing.reachable += other;
        if (batch.increment) {
          surplus = batch.count - other;
          for (const auto& [column, amount] : batch.load)
            usage[column] += amount * static_cast<double>(batch.count);
        } else if (const std::int64_t owed = std::max(one, other); owed > 0) {
          if (standing.lacking == 0) standing.next = batch.load;
          standing.lacking += owed;
        }
      }
      standing.share = tree_.DominantShare(claim.queue, usage);
    }
  }

  // The jobs below their share, the one that is furthest below first.
  std::vector<Standing*> LineUp() {
    std::vector<Standing*> line;
    for (Standing& standing : standings_) {
      if (standing.lacking > 0) line.push_back(&standing);
    }
    std::ranges::stable_sort(line, {}, [this](const Standing* standing) {
      return std::tuple(tree_.BorrowedShares(standing->claim->queue),
                        -std::int64_t{standing->claim->priority}, standing->share);
    });
    return line;
  }

  // The quota of which there is too little for everybody's share.
  [[nodiscard]] Columns Contested(const std::vector<Standing*>& line) const {
    Columns contested;
    QuotaTree tree = tree_;
    for (const Standing* standing : line) {
      tree.Add(standing->claim->queue, standing->next, static_cast<double>(standing->lacking));
      for (const auto& [column, amount] : standing->next) {
        if (tree.Available(standing->claim->queue, column) < 0) contested.insert(column);
      }
    }
    return contested;
  }

  // Notes that it still waits. Returns whether it has waited long enough to take a fair share.
  bool Waits(const Standing& standing) {
    const Claim& claim = *standing.claim;
    const Waiter* before = Before(claim);
    Waiter& waiter = outcome_.waiters[claim.job] = {
        .below_since = before == nullptr ? now_ : before->below_since, .held = claim.held};
    if (!claim.preempting && tree_.Fits(claim.queue, standing.next)) {
      const bool as_before = before != nullptr && before->fits_since &&
                             claim.held <= before->held && now_ < *before->fits_since + kTimeToTake;
      waiter.fits_since = as_before ? *before->fits_since : now_;
      Reached(*waiter.fits_since + kTimeToTake);
    }
    return Reached(waiter.below_since + settings_.fair_share_delay);
  }

  // The holders whose surplus it may take now. Priority and nominal quota need no waiting.
  [[nodiscard]] std::vector<const Standing*> Victims(const Standing& waiter,
                                                     const std::vector<const Standing*>& holders,
                                                     bool waited) const {
    const Claim& claim = *waiter.claim;
    if (claim.held >= waiter.reachable) return {};
    const api::QueuePolicy& policy = tree_.Policy(claim.queue);
    std::vector<const Standing*> victims;
    // Kueue takes from both at once, and the queue must be within its quota only after that.
    std::map<QuotaTree::Column, double> freed;
    for (const Standing* holder : holders) {
      if (holder == &waiter || holder->claim->queue != claim.queue ||
          !Preempts(policy.within_queue) || (!waited && holder->claim->priority >= claim.priority))
        continue;
      victims.push_back(holder);
      for (const auto& [batch, surplus] :
           std::views::zip(holder->claim->batches, holder->surplus)) {
        for (const auto& [column, amount] : batch.load)
          freed[column] += amount * static_cast<double>(surplus);
      }
    }
    const bool within_nominal = std::ranges::all_of(waiter.next, [&](const auto& each) {
      return tree_.Usage(claim.queue, each.first) - freed[each.first] + each.second <=
             tree_.Nominal(claim.queue, each.first);
    });
    if (Preempts(policy.reclaim_within_cohort) &&
        (within_nominal || (waited && policy.fair_sharing))) {
      std::ranges::copy_if(holders, std::back_inserter(victims), [&claim](const Standing* holder) {
        return holder->claim->queue != claim.queue;
      });
    }
    return victims;
  }

  // Ranks the surplus that a waiter may take. Returns whether Kueue already shows those ranks.
  bool RankSurplus(const std::vector<Standing*>& line, const Columns& contested) {
    std::vector<const Standing*> holders;
    for (const Standing& standing : standings_) {
      if (std::ranges::any_of(standing.surplus, std::identity())) holders.push_back(&standing);
    }
    std::set<const Standing*> marked;
    for (Standing* waiter : line) {
      const std::vector<const Standing*> victims = Victims(*waiter, holders, Waits(*waiter));
      waiter->may_preempt = !victims.empty();
      marked.insert(victims.begin(), victims.end());
    }
    bool shown = true;
    for (const Standing* holder : marked) {
      for (const auto& [batch, surplus] :
           std::views::zip(holder->claim->batches, holder->surplus)) {
        if (surplus == 0 || !Uses(batch.load, contested)) continue;
        outcome_.shares.jobs[holder->claim->job].surplus.insert(batch.increment->meta.uid);
        shown = shown && (batch.increment->Leaving() ||
                          batch.increment->priority.value == PriorityAt(rank::kSurplus, settings_));
      }
    }
    return shown;
  }

  void Contend() {
    const std::vector<Standing*> line = LineUp();
    const Columns contested = Contested(line);
    Columns lacked;
    for (const Standing* standing : line) {
      for (const auto& [column, amount] : standing->next) lacked.insert(column);
    }
    // Kueue looks at a request again when it changes, but not when a holder's priority does. So a
    // request rises only after the surplus has fallen.
    const bool surplus_shown = RankSurplus(line, contested);
    for (const Standing& standing : standings_) {
      const Claim& claim = *standing.claim;
      const auto over_quota = [&](const Batch& batch) {
        return batch.increment && !tree_.Fits(claim.queue, batch.load, 0);
      };
      const bool in_contest = Uses(claim, contested);
      const bool above = claim.held > standing.fair && standing.lacking == 0 &&
                         (in_contest || std::ranges::any_of(claim.batches, over_quota));
      // Under Any, even a request of the lowest rank evicts a base that borrows.
      const bool in_truce = truce_.queues.contains(claim.queue);
      if (standings_.size() == 1 && !above && !in_truce) continue;
      JobShare& share = outcome_.shares.jobs[claim.job];
      share.above = above;
      share.limit = above ? standing.fair : claim.held + standing.lacking;
      // Kueue tries a new request before it looks at waiting ones again, so none is made while a
      // job lacks its share. Then one pod at a time, until the next call shares out what has come
      // free.
      const bool gives_way = in_truce || Uses(claim, lacked);
      share.beyond = standing.passed_over ? settings_.increment_size.usual : gives_way ? 0 : 1;
      share.asking_rank = rank::kBeyondShare;
    }
    for (const auto& [place, standing] : std::views::enumerate(line)) {
      if (standings_.size() == 1) break;
      JobShare& share = outcome_.shares.jobs[standing->claim->job];
      // Its own surplus, on another flavor, has a rank that the request would preempt too.
      const bool claims = standing->may_preempt && surplus_shown && share.surplus.empty();
      // Kueue may preempt for the whole of a request or not at all.
      if (claims) share.limit = std::min(*share.limit, standing->reachable);
      share.asking_rank =
          (claims ? rank::kClaiming : rank::kWaiting) +
          static_cast<std::int32_t>(std::min<std::int64_t>(place, rank::kPlaces - 1));
    }
  }

  const QuotaTree& tree_;
  const api::Settings& settings_;
  const Waiters& waiters_;
  const Truce& truce_;
  api::Time now_;
  SharingOutcome& outcome_;
  std::vector<Standing> standings_;
};

// What is left of an increment that gives up all its surplus is within its job's share.
void KeepRemainders(const std::vector<Holding>& holdings, Shares& shares) {
  for (const Holding& holding : holdings) {
    const auto yield = shares.yields.find(holding.increment->meta.uid);
    const auto job = shares.jobs.find(holding.increment->job);
    if (yield != shares.yields.end() && job != shares.jobs.end() &&
        yield->second.held - yield->second.keep >= holding.surplus) {
      job->second.surplus.erase(yield->first);
    }
  }
}

}  // namespace

std::int32_t PriorityAt(std::int32_t rank, const api::Settings& settings) {
  return std::max(settings.increment_priority, INT32_MIN + rank::kBeyondShare) - rank;
}

std::set<api::JobKey> AffectedJobs(const Shares& before, const Shares& after,
                                   const Demands& demands) {
  std::set<api::JobKey> jobs;
  for (const auto& [one, other] : {std::pair(&before, &after), std::pair(&after, &before)}) {
    for (const auto& [job, share] : one->jobs) {
      if (!other->jobs.contains(job) || other->jobs.at(job) != share) jobs.insert(job);
    }
    for (const auto& [uid, yield] : one->yields) {
      if (yield.job.kind != nullptr &&
          (!other->yields.contains(uid) || other->yields.at(uid) != yield))
        jobs.insert(yield.job);
    }
  }
  const bool contention_changed = before.contended_queues != after.contended_queues;
  const bool room_changed = before.unwanted != after.unwanted;
  for (const auto& [job, demand] : demands) {
    if ((contention_changed && !demand.waiting.empty()) || (room_changed && demand.asked_ahead))
      jobs.insert(job);
  }
  return jobs;
}

SharingOutcome Share(const api::QueueConfig& queue_config, const api::Settings& settings,
                     const std::vector<WorkloadPtr>& workloads, const Demands& demands,
                     const Waiters& waiters, api::Time now) {
  const QuotaTree tree(queue_config, workloads);
  SharingOutcome outcome;
  std::vector<Holding> holdings;
  std::set<QuotaTree::Node> contended;
  const Truce truce = FindTruce(queue_config, workloads, now);
  outcome.wake = truce.wake;
  QuotaTree ahead = tree;
  for (const auto& [queue, load] : truce.coming) ahead.Add(queue, load);
  Claims all = FindClaims(queue_config, tree, workloads, demands);
  outcome.shares.unwanted = FindUnwanted(queue_config, tree, workloads, all);
  for (const Claim* claim : FindInTheWay(queue_config, tree, workloads, all))
    outcome.shares.jobs[claim->job].in_the_way = true;
  for (auto& [root, claims] : all) {
    for (const Claim& claim : claims) {
      if (const auto pods = FitWithoutBorrowing(tree, claim))
        outcome.shares.jobs[claim.job].at_once = pods;
    }
    for (Holding& holding :
         Sharing(ahead, settings, waiters, truce, now, outcome).Run(std::move(claims))) {
      if (holding.surplus > 0 || holding.increment->priority.value < PriorityAt(0, settings) ||
          outcome.shares.jobs.contains(holding.increment->job)) {
        contended.insert(root);
      }
      holdings.push_back(std::move(holding));
    }
  }
  for (const auto& [name, policy] : queue_config.cluster_queues) {
    if (contended.contains(tree.Root(*tree.Find(name))))
      outcome.shares.contended_queues.insert(name);
  }
  outcome.shares.yields = FindYields(queue_config, tree, workloads, demands, holdings);
  KeepRemainders(holdings, outcome.shares);
  return outcome;
}

}  // namespace quota
