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

double NoCeiling(Node /*queue*/, Column /*column*/) { return kUnlimited; }

class Dealer {
 public:
  Dealer(QuotaTree tree, const std::vector<Claim>& claims)
      : tree_(std::move(tree)), claims_(claims) {
    for (const Claim& claim : claims) {
      hands_.push_back({.usage = claim.base});
      dealt_.emplace_back(claim.batches.size());
      for (const Batch& batch : claim.batches) {
        if (batch.increment) tree_.Add(claim.queue, batch.load, -static_cast<double>(batch.count));
      }
    }
  }

  Dealer& Deal(const Ceiling& ceiling, std::optional<Node> only = {}) {
    std::map<Node, Line> lines;
    for (std::size_t index = 0; index < claims_.size(); ++index) {
      const Node queue = claims_[index].queue;
      if (only.value_or(queue) == queue) LineUp(index, lines[queue]);
    }
    while (std::erase_if(lines, [](const auto& line) { return line.second.empty(); }),
           !lines.empty()) {
      auto& [queue, line] = *NextQueue(lines);
      const std::size_t index = std::get<std::size_t>(line.extract(line.begin()).value());
      Hand& hand = hands_[index];
      const QuotaTree::Load& load = claims_[index].batches[hand.batch].load;
      if (!tree_.Fits(queue, load)) {
        ++hand.batch;  // Another of its batches may use other quota.
      } else if (std::ranges::any_of(load, [&](const auto& each) {
                   return tree_.Usage(queue, each.first) + each.second > ceiling(queue, each.first);
                 })) {
        continue;
      } else {
        tree_.Add(queue, load);
        for (const auto& [column, amount] : load) hand.usage[column] += amount;
        ++dealt_[index][hand.batch];
      }
      LineUp(index, line);
    }
    return *this;
  }

  // Dealing by rounds settles what each queue gets, but lets small pods that fit under a ceiling
  // pass large ones with a better right. So each queue's room is dealt again, in one round.
  Allocation Finish() {
    std::set<Node> queues;
    for (const Claim& claim : claims_) queues.insert(claim.queue);
    for (const Node queue : queues) {
      for (std::size_t index = 0; index < claims_.size(); ++index) {
        if (claims_[index].queue == queue) TakeBack(index);
      }
      Deal(NoCeiling, queue);
    }
    for (Hand& hand : hands_) hand.batch = 0;
    Deal(NoCeiling);
    return std::move(dealt_);
  }

 private:
  struct Hand {
    std::vector<double> usage;
    std::size_t batch = 0;  // The one that its next pod comes from.
  };
  // Lower priority, share with the next pod, whether that pod waits, and the claim's index.
  using Place = std::tuple<std::int64_t, double, bool, std::size_t>;
  using Line = std::set<Place>;

  void TakeBack(std::size_t index) {
    const Claim& claim = claims_[index];
    hands_[index] = {.usage = claim.base};
    for (const auto& [batch, count] : std::views::zip(claim.batches, dealt_[index])) {
      tree_.Add(claim.queue, batch.load, -static_cast<double>(std::exchange(count, 0)));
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
    line.emplace(-std::int64_t{claim.priority}, tree_.DominantShare(claim.queue, after),
                 !batch.increment, index);
  }

  std::map<Node, Line>::iterator NextQueue(std::map<Node, Line>& lines) const {
    if (lines.size() == 1) return lines.begin();
    return std::ranges::min_element(lines, {}, [this](const auto& line) {
      return std::pair(tree_.BorrowedShares(line.first), std::get<bool>(*line.second.begin()));
    });
  }

  QuotaTree tree_;
  const std::vector<Claim>& claims_;
  std::vector<Hand> hands_;
  Allocation dealt_;
};

}  // namespace

bool Preempts(std::string_view policy) { return !policy.empty() && policy != "Never"; }

Allocation FairAllocation(const QuotaTree& tree, const std::vector<Claim>& claims) {
  return Dealer(tree, claims)
      .Deal(std::bind_front(&QuotaTree::Nominal, &tree))
      .Deal(NoCeiling)
      .Finish();
}

Allocation ReachableAllocation(const QuotaTree& tree, const std::vector<Claim>& claims) {
  const auto reclaims = [&tree](Node queue) {
    return Preempts(tree.Policy(queue).reclaim_within_cohort);
  };
  return Dealer(tree, claims)
      .Deal([&](Node queue, Column column) {
        return std::min(tree.Usage(queue, column), tree.Nominal(queue, column));
      })
      .Deal([&](Node queue, Column column) {
        return reclaims(queue) ? tree.Nominal(queue, column) : 0;
      })
      .Deal([&](Node queue, Column column) {
        return reclaims(queue) && tree.Policy(queue).fair_sharing ? kUnlimited
                                                                  : tree.Usage(queue, column);
      })
      .Deal(NoCeiling)
      .Finish();
}

}  // namespace quota
