// Kueue's arithmetic of quota: ClusterQueues in cohorts, with what they lend and borrow.
#pragma once

#include <cstddef>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/queue_config.h"
#include "quota/actions.h"

namespace quota {

class QuotaTree {
 public:
  using Node = std::size_t;    // A ClusterQueue or a cohort.
  using Column = std::size_t;  // One resource of one flavor.
  // Doubles cannot overflow, and are exact up to 8 PiB.
  using Load = std::vector<std::pair<Column, double>>;

  // It must not outlive `queue_config`. Nothing is in use at first.
  explicit QuotaTree(const api::QueueConfig& queue_config);
  // With what these Workloads hold.
  QuotaTree(const api::QueueConfig& queue_config, const std::vector<WorkloadPtr>& workloads);

  [[nodiscard]] std::optional<Node> Find(std::string_view cluster_queue) const;
  [[nodiscard]] const api::QueuePolicy& Policy(Node queue) const { return *nodes_[queue].policy; }
  [[nodiscard]] Node Root(Node node) const;

  // What one pod takes. Resources with no flavor here are left out.
  [[nodiscard]] Load LoadOf(api::Resources requests, const api::StringMap& flavors) const;
  // Of one pod of an admitted pod set, as Kueue charged it.
  [[nodiscard]] Load LoadOf(const api::PodSet& pod_set) const;

  // A negative count takes pods out.
  void Add(Node queue, const Load& load, double count = 1);
  void Add(const api::Workload& reserved, double sign = 1);

  [[nodiscard]] double Usage(Node queue, Column column) const {
    return nodes_[queue].usage[column];
  }
  [[nodiscard]] double Nominal(Node queue, Column column) const {
    return nodes_[queue].quota[column];
  }
  // Below zero where quota was lowered under what is in use.
  [[nodiscard]] double Available(Node node, Column column) const;
  // By flavor, for every resource that the queue covers.
  [[nodiscard]] api::ByName<api::Resources> Available(Node queue) const;
  [[nodiscard]] bool Fits(Node queue, const Load& load, double count = 1) const;

  // The largest part of any resource, over all its flavors, that `amounts` by column are of the
  // node's quota.
  [[nodiscard]] double DominantShare(Node node, const std::vector<double>& amounts) const;
  // From the root down to the queue, what each borrows for its weight. Lower comes first.
  [[nodiscard]] std::vector<double> BorrowedShares(Node queue) const;
  [[nodiscard]] std::size_t columns() const { return resource_of_.size(); }

 private:
  static constexpr double kUnlimited = std::numeric_limits<double>::infinity();

  struct Entry {
    const api::QueuePolicy* policy = nullptr;  // Null for a cohort that is only named.
    std::optional<Node> parent;
    // By column.
    std::vector<double> quota;  // Its own, and what its children lend.
    std::vector<double> kept;   // The part of that which it does not lend.
    std::vector<double> borrowing_limit;
    std::vector<double> usage;
  };

  Node AddCohort(const api::QueueConfig& queue_config, const std::string& name,
                 std::map<std::string, Node>& cohorts);
  void SumQuota(Node node);

  std::map<std::pair<std::string_view, std::string_view>, Column>
      columns_;                           // By flavor and resource.
  std::vector<std::size_t> resource_of_;  // By column.
  std::size_t resources_ = 0;
  std::map<std::string_view, Node> queues_;
  std::vector<Entry> nodes_;  // Parents before their children.
};

// The flavors that Kueue would try first for a new pod set, preferring those in `preferred`.
api::StringMap LikelyFlavors(const api::QueueConfig& queue_config, const api::QueuePolicy& policy,
                             const api::SizedShape& pod,
                             const std::vector<std::string_view>& preferred);

}  // namespace quota
