#include "quota/share/allocation.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <ranges>
#include <set>
#include <tuple>

namespace quota {
namespace {

using Node = QuotaTree::Node;
using Column = QuotaTree::Column;

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// The most that a queue may use in one round of dealing.
using Ceiling = std::function<double(Node, Column)>;

// Whether a queue's waiting pods get nothing of what its running ones hold.
using Keeps = std::function<bool(Node)>;

class Dealer {
 public:
  Dealer(QuotaTree tree, const std::vector<Claim>& claims, Keeps keeps)
      : tree_(std::move(tree)), claims_(claims), keeps_(std::move(keeps)) {
    for (const Claim& claim : claims) {
      hands_.push_back({.usage = claim.base});
      dealt_.emplace_back(claim.batches.size());
      for (const Batch& batch : claim.batches) {
        if (batch.increment) tree_.Add(claim.queue, batch.load, -static_cast<double>(batch.count));
      }
    }
  }

  // No ceiling may be below that of an earlier round.
  Dealer& Round(const Ceiling& ceiling) {
    // Small pods that fitted under an earlier ceiling have passed large ones with a better right.
    // So once the queues have their room, each of those is dealt again.
    const std::set<Node> out_of_order = passed_;
    Deal(ceiling);
    for (const Node queue : out_of_order) {
      TakeBack(queue);
      Deal(ceiling, queue);
    }
    if (!out_of_order.empty()) Deal(ceiling);
    return *this;
  }

  Allocation Finish() { return std::move(dealt_); }

 private:
  struct Hand {
    std::vector<double> usage;
    std::size_t batch = 0;  // The one that its next pod comes from.
  };
  // Whether its next pod comes after all that are held, its lower priority, its share with that
  // pod, whether that pod waits, and the claim's index.
  using Place = std::tuple<bool, std::int64_t, double, bool, std::size_t>;
  using Line = std::set<Place>;

  void Deal(const Ceiling& ceiling, std::optional<Node> only = {}) {
    std::map<Node, Line> lines;
    for (std::size_t index = 0; index < claims_.size(); ++index) {
      const Node queue = claims_[index].queue;
      hands_[index].batch = 0;
      if (only.value_or(queue) == queue) LineUp(index, lines[queue]);
    }
    std::set<Node> skipped;
    while (std::erase_if(lines, [](const auto& line) { return line.second.empty(); }),
           !lines.empty()) {
      auto& [queue, line] = *NextQueue(lines);
      const std::size_t index = std::get<std::size_t>(line.extract(line.begin()).value());
      Hand& hand = hands_[index];
      const QuotaTree::Load& load = claims_[index].batches[hand.batch].load;
      if (!tree_.Fits(queue, load) || std::ranges::any_of(load, [&](const auto& each) {
            return tree_.Usage(queue, each.first) + each.second > ceiling(queue, each.first);
          })) {
        ++hand.batch;  // Another of its batches may use other quota.
        skipped.insert(queue);
      } else {
        tree_.Add(queue, load);
        for (const auto& [column, amount] : load) hand.usage[column] += amount;
        ++dealt_[index][hand.batch];
        if (skipped.contains(queue)) passed_.insert(queue);
      }
      LineUp(index, line);
    }
  }

  void TakeBack(Node queue) {
    passed_.erase(queue);
    for (const auto& [claim, hand, dealt] : std::views::zip(claims_, hands_, dealt_)) {
      if (claim.queue != queue) continue;
      hand.usage = claim.base;
      for (const auto& [batch, count] : std::views::zip(claim.batches, dealt))
        tree_.Add(queue, batch.load, -static_cast<double>(std::exchange(count, 0)));
    }
  }

  void LineUp(std::size_t index, Line& line) {
    const Claim& claim = claims_[index];
    Hand& hand = hands_[index];
    while (hand.batch < claim.batches.size() &&
           dealt_[index][hand.batch] >= claim.batches[hand.batch].count)
      ++hand.batch;
    if (hand.batch == claim.batches.size()) return;
    const Batch& batch = claim.batches[hand.batch];
    std::vector<double> after = hand.usage;
    for (const auto& [column, amount] : batch.load) after[column] += amount;
    line.emplace(!batch.increment && keeps_(claim.queue), -std::int64_t{claim.priority},
                 tree_.DominantShare(claim.queue, after), !batch.increment, index);
  }

  std::map<Node, Line>::iterator NextQueue(std::map<Node, Line>& lines) const {
    if (lines.size() == 1) return lines.begin();
    return std::ranges::min_element(lines, {}, [this](const auto& line) {
      return std::pair(tree_.BorrowedShares(line.first), std::get<3>(*line.second.begin()));
    });
  }

  QuotaTree tree_;
  const std::vector<Claim>& claims_;
  Keeps keeps_;
  std::vector<Hand> hands_;
  std::set<Node> passed_;  // The queues in which a pod got room after one before it got none.
  Allocation dealt_;
};

}  // namespace

bool Preempts(std::string_view policy) { return !policy.empty() && policy != "Never"; }

Allocation FairAllocation(const QuotaTree& tree, const std::vector<Claim>& claims) {
  return Dealer(tree, claims, [](Node) { return false; })
      .Round(std::bind_front(&QuotaTree::Nominal, &tree))
      .Round([](Node, Column) { return kUnlimited; })
      .Finish();
}

Allocation ReachableAllocation(const QuotaTree& tree, std::vector<Claim> claims,
                               const Allocation& fair) {
  const auto keeps = [&tree](Node queue) { return !Preempts(tree.Policy(queue).within_queue); };
  // There, room that comes free must be left to add up for the pod with the best right.
  for (const auto& [claim, by_right] : std::views::zip(claims, fair)) {
    for (const auto& [batch, count] : std::views::zip(claim.batches, by_right)) {
      if (!batch.increment && keeps(claim.queue)) batch.count = count;
    }
  }
  const auto reclaims = [&tree](Node queue) {
    return Preempts(tree.Policy(queue).reclaim_within_cohort);
  };
  const auto own = [&](Node queue, Column column) {
    return std::min(tree.Usage(queue, column), tree.Nominal(queue, column));
  };
  const auto reclaimed = [&](Node queue, Column column) {
    return reclaims(queue) ? tree.Nominal(queue, column) : own(queue, column);
  };
  const auto borrowed = [&](Node queue, Column column) {
    return reclaims(queue) && tree.Policy(queue).fair_sharing
               ? kUnlimited
               : std::max(reclaimed(queue, column), tree.Usage(queue, column));
  };
  // Kueue takes nothing from other queues for a request that borrows, so that must find room that
  // is free already.
  const auto with_free = [&](Node queue, Column column) {
    return std::max(borrowed(queue, column),
                    tree.Usage(queue, column) + tree.Available(queue, column));
  };
  return Dealer(tree, claims, keeps)
      .Round(own)
      .Round(reclaimed)
      .Round(borrowed)
      .Round(with_free)
      .Finish();
}

}  // namespace quota
