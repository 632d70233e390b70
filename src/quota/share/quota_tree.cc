#include "quota/share/quota_tree.h"

#include <algorithm>
#include <ranges>

#include "quota/pod_update.h"

namespace quota {
namespace {

constexpr char kPods[] = "pods";

std::optional<double> Amount(const api::ByName<api::Resources>& by_flavor, std::string_view flavor,
                             std::string_view resource) {
  const api::Resources* amounts = api::Find(by_flavor, flavor);
  if (amounts == nullptr || !amounts->Has(resource)) return std::nullopt;
  return static_cast<double>((*amounts)[resource]);
}

}  // namespace

QuotaTree::QuotaTree(const api::QueueConfig& queue_config) {
  std::map<std::string_view, std::size_t> resources;
  std::map<std::string, Node> cohorts;
  for (const auto& [name, policy] : queue_config.cluster_queues) {
    for (const auto& [flavor, nominal] : policy.nominal) {
      for (const auto& [resource, amount] : nominal) {
        if (!columns_.try_emplace({flavor, resource}, columns()).second) continue;
        resource_of_.push_back(resources.try_emplace(resource, resources.size()).first->second);
      }
    }
    Entry queue{.policy = &policy};
    if (!policy.cohort.empty()) queue.parent = AddCohort(queue_config, policy.cohort, cohorts);
    queues_[name] = nodes_.size();
    nodes_.push_back(std::move(queue));
  }
  resources_ = resources.size();
  for (Entry& entry : nodes_) {
    entry.quota = entry.kept = entry.usage = std::vector<double>(columns());
    entry.borrowing_limit.assign(columns(), kUnlimited);
  }
  for (Node node = nodes_.size(); node-- > 0;) SumQuota(node);
}

QuotaTree::QuotaTree(const api::QueueConfig& queue_config,
                     const std::vector<WorkloadPtr>& workloads)
    : QuotaTree(queue_config) {
  for (const WorkloadPtr& workload : workloads) {
    if (workload->Reserved() && workload->active) Add(*workload);
  }
}

QuotaTree::Node QuotaTree::AddCohort(const api::QueueConfig& queue_config, const std::string& name,
                                     std::map<std::string, Node>& cohorts) {
  constexpr Node kBeingAdded = SIZE_MAX;
  const auto [known, added] = cohorts.try_emplace(name, kBeingAdded);
  if (!added) return known->second;
  Entry cohort{.policy = api::Find(queue_config.cohorts, name)};
  if (cohort.policy != nullptr && !cohort.policy->parent.empty()) {
    // Parents can form a cycle, in which Kueue admits nothing.
    const Node parent = AddCohort(queue_config, cohort.policy->parent, cohorts);
    if (parent != kBeingAdded) cohort.parent = parent;
  }
  nodes_.push_back(std::move(cohort));
  return known->second = nodes_.size() - 1;
}

void QuotaTree::SumQuota(Node node) {
  Entry& entry = nodes_[node];
  for (const auto& [key, column] : columns_) {
    const auto& [flavor, resource] = key;
    if (entry.policy != nullptr) {
      entry.quota[column] += Amount(entry.policy->nominal, flavor, resource).value_or(0);
      entry.kept[column] = std::max(
          0.0, entry.quota[column] -
                   Amount(entry.policy->lending_limit, flavor, resource).value_or(kUnlimited));
      entry.borrowing_limit[column] =
          Amount(entry.policy->borrowing_limit, flavor, resource).value_or(kUnlimited);
    }
    if (entry.parent)
      nodes_[*entry.parent].quota[column] += entry.quota[column] - entry.kept[column];
  }
}

std::optional<QuotaTree::Node> QuotaTree::Find(std::string_view cluster_queue) const {
  const auto found = queues_.find(cluster_queue);
  return found == queues_.end() ? std::nullopt : std::optional(found->second);
}

QuotaTree::Node QuotaTree::Root(Node node) const {
  while (nodes_[node].parent) node = *nodes_[node].parent;
  return node;
}

QuotaTree::Load QuotaTree::LoadOf(api::Resources requests, const api::StringMap& flavors) const {
  requests.Set(kPods, 1);
  Load load;
  for (const auto& [resource, flavor] : flavors) {
    const auto column = columns_.find({flavor, resource});
    if (column == columns_.end() || requests[resource] <= 0) continue;
    load.emplace_back(column->second, static_cast<double>(requests[resource]));
  }
  return load;
}

QuotaTree::Load QuotaTree::LoadOf(const api::PodSet& pod_set) const {
  if (!pod_set.assignment) return {};
  return LoadOf(pod_set.Charge(), pod_set.assignment->flavors);
}

void QuotaTree::Add(Node queue, const Load& load, double count) {
  for (const auto& [column, amount] : load) {
    double change = amount * count;
    for (std::optional node = queue; node && change != 0; node = nodes_[*node].parent) {
      Entry& entry = nodes_[*node];
      const double before = std::max(0.0, entry.usage[column] - entry.kept[column]);
      entry.usage[column] += change;
      change = std::max(0.0, entry.usage[column] - entry.kept[column]) - before;
    }
  }
}

void QuotaTree::Add(const api::Workload& reserved, double sign) {
  const auto queue = Find(reserved.cluster_queue);
  if (!queue) return;
  for (const api::PodSet& pod_set : reserved.pod_sets)
    Add(*queue, LoadOf(pod_set), sign * pod_set.Held());
}

double QuotaTree::Available(Node node, Column column) const {
  const Entry& entry = nodes_[node];
  const double unused = entry.quota[column] - entry.usage[column];
  if (!entry.parent) return unused;
  const double own = std::max(0.0, entry.kept[column] - entry.usage[column]);
  return std::min(own + Available(*entry.parent, column), unused + entry.borrowing_limit[column]);
}

api::ByName<api::Resources> QuotaTree::Available(Node queue) const {
  api::ByName<api::Resources> available;
  for (const auto& [flavor, nominal] : Policy(queue).nominal) {
    for (const auto& [resource, amount] : nominal) {
      const double left = Available(queue, columns_.at({flavor, resource}));
      available[flavor].Set(resource, static_cast<std::int64_t>(std::clamp(left, -9e18, 9e18)));
    }
  }
  return available;
}

bool QuotaTree::Fits(Node queue, const Load& load, double count) const {
  return std::ranges::all_of(
      load, [&](const auto& each) { return each.second * count <= Available(queue, each.first); });
}

double QuotaTree::DominantShare(Node node, const std::vector<double>& amounts) const {
  double largest = 0;
  for (std::size_t resource = 0; resource < resources_; ++resource) {
    double amount = 0;
    double quota = 0;
    double in_root = 0;
    for (Column column = 0; column < columns(); ++column) {
      if (resource_of_[column] != resource) continue;
      amount += amounts[column];
      quota += nodes_[node].quota[column];
      in_root += nodes_[Root(node)].quota[column];
    }
    // A queue may live by borrowing alone.
    if (amount > 0)
      largest = std::max(largest, amount / std::max(1.0, quota > 0 ? quota : in_root));
  }
  return largest;
}

std::vector<double> QuotaTree::BorrowedShares(Node queue) const {
  std::vector<double> shares;
  std::vector<double> borrowed(columns());
  for (Node node = queue; nodes_[node].parent; node = *nodes_[node].parent) {
    const Entry& entry = nodes_[node];
    for (Column column = 0; column < columns(); ++column) {
      borrowed[column] = std::max(0.0, entry.usage[column] - entry.quota[column]);
    }
    const double weight =
        entry.policy != nullptr && Policy(queue).fair_sharing ? entry.policy->weight : 1;
    shares.insert(shares.begin(),
                  weight > 0 ? DominantShare(*entry.parent, borrowed) / weight : kUnlimited);
  }
  return shares;
}

api::StringMap LikelyFlavors(const api::QueueConfig& queue_config, const api::QueuePolicy& policy,
                             const api::SizedShape& pod,
                             const std::vector<std::string_view>& preferred) {
  api::StringMap flavors;
  const auto consider = [&](std::string_view flavor) {
    const api::Resources* nominal = api::Find(policy.nominal, flavor);
    const api::PodUpdate* update = api::Find(queue_config.flavors, flavor);
    if (nominal == nullptr || update == nullptr || FindConflict(*update, pod.shape)) return;
    for (const auto& [resource, amount] : *nominal) flavors.emplace(resource, flavor);
  };
  std::ranges::for_each(preferred, consider);
  std::ranges::for_each(std::views::keys(policy.nominal), consider);
  return flavors;
}

}  // namespace quota
