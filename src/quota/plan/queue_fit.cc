#include "quota/plan/queue_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "api/names.h"
#include "spark/near_miss.h"

namespace quota {
namespace {

using api::Resources;

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

// The quota of each flavor of one resource group. A pod set takes all of a group's resources from
// one flavor.
using Group = std::vector<Resources>;

// Kueue makes each flavor list exactly the resources of its group.
std::vector<Group> Groups(const api::ByName<Resources>& flavors) {
  api::ByName<Group> by_first_resource;
  for (const auto& [name, quota] : flavors) {
    if (!quota.empty()) by_first_resource[quota.begin()->first].push_back(quota);
  }
  std::vector<Group> groups;
  std::ranges::move(by_first_resource | std::views::values, std::back_inserter(groups));
  return groups;
}

std::string_view RootOf(const api::QueueConfig& queue_config, std::string_view cohort) {
  // Bounded, since parents can form a cycle.
  for (int depth = 0; depth < 32; ++depth) {
    const api::QueuePolicy* found = api::Find(queue_config.cohorts, cohort);
    if (found == nullptr || found->parent.empty()) break;
    cohort = found->parent;
  }
  return cohort;
}

// `amounts`, each no higher than its limit for `flavor`, if it has one.
Resources Capped(Resources amounts, const api::ByName<Resources>& limits, std::string_view flavor) {
  if (const Resources* caps = api::Find(limits, flavor)) {
    for (const auto& [name, cap] : *caps) amounts.Set(name, std::min(amounts[name], cap));
  }
  return amounts;
}

// What the rest of the cohort's tree lends at most, by flavor. The limits of cohorts on the way are
// left out, so it is never too low.
api::ByName<Resources> Lent(const api::QueueConfig& queue_config,
                            const api::QueuePolicy& borrower) {
  const std::string_view root = RootOf(queue_config, borrower.cohort);
  api::ByName<Resources> lent;
  for (const auto& [name, queue] : queue_config.cluster_queues) {
    if (&queue == &borrower || RootOf(queue_config, queue.cohort) != root) continue;
    for (const auto& [flavor, quota] : queue.nominal)
      lent[flavor] += Capped(quota, queue.lending_limit, flavor);
  }
  for (const auto& [name, cohort] : queue_config.cohorts) {
    if (RootOf(queue_config, name) != root) continue;
    for (const auto& [flavor, quota] : cohort.nominal) lent[flavor] += quota;
  }
  return lent;
}

api::ByName<Resources> WithBorrowing(const api::QueueConfig& queue_config,
                                     const api::QueuePolicy& queue, bool cohort_known) {
  api::ByName<Resources> most = queue.nominal;
  if (queue.cohort.empty()) return most;
  api::ByName<Resources> lent = Lent(queue_config, queue);
  for (auto& [flavor, quota] : most) {
    Resources offered;
    for (const auto& [name, own] : quota)
      offered.Set(name, cohort_known ? lent[flavor][name] : kUnlimited);
    quota += Capped(offered, queue.borrowing_limit, flavor);
  }
  return most;
}

// What a pod takes from one group. Kueue counts the pods themselves, and we the drivers, only
// where the queue covers that.
Resources Within(const Group& group, const api::SharedShape& pod, bool driver) {
  Resources taken;
  if (!pod) return taken;
  for (const auto& [name, unused] : group.front()) {
    const bool counted = name == "pods" || (driver && name == names::kDriversResource);
    taken.Set(name, counted ? 1 : pod->requests[name]);
  }
  return taken;
}

struct Room {
  std::int64_t executors = -1;  // Beside the driver; -1 if the driver does not fit.
  std::string limited_by;
  std::int64_t quota = 0;  // Of that resource.
};

Room Limited(std::int64_t executors, const Resources& pod, const Resources& left,
             const Resources& quota) {
  for (const auto& entry : pod) {
    if (entry.second > 0 && Resources{entry}.TimesIn(left) == pod.TimesIn(left))
      return {executors, entry.first, quota[entry.first]};
  }
  return {executors};
}

Room RoomIn(const Group& group, const Plan& plan) {
  const Resources driver = Within(group, plan.driver.sized, /*driver=*/true);
  const Resources executor = Within(group, plan.executors.sized, /*driver=*/false);
  const auto holds_driver = [&](const Resources& quota) { return driver.FitsIn(quota); };
  const auto homes = std::ranges::count_if(group, holds_driver);
  if (homes == 0) return Limited(-1, driver, group.front(), group.front());
  Room best;
  for (const Resources& quota : group) {
    const Resources left = homes == 1 && holds_driver(quota) ? quota - driver : quota;
    if (executor.TimesIn(left) > best.executors)
      best = Limited(executor.TimesIn(left), executor, left, quota);
  }
  return best;
}

Room RoomIn(const api::ByName<Resources>& flavors, const Plan& plan) {
  Room least{.executors = kUnlimited};
  for (const Group& group : Groups(flavors)) {
    Room room = RoomIn(group, plan);
    if (room.executors < least.executors) least = std::move(room);
  }
  return least;
}

std::string Describe(const Room& room, const Plan& plan, const api::JobKind& kind) {
  if (!kind.HasDriver()) {
    return fmt::format("room for {} of its executors, limited by {}",
                       std::max<std::int64_t>(0, room.executors), room.limited_by);
  }
  const std::string_view driver = kind.RoleName(api::Role::kDriver);
  if (room.executors < 0) return fmt::format("too little {} for the {}", room.limited_by, driver);
  if (room.executors == kUnlimited || !plan.executors.sized)
    return fmt::format("room for the {}", driver);
  return fmt::format("room for the {} and {} {}{}, limited by {}", driver, room.executors,
                     kind.RoleName(api::Role::kExecutor), room.executors == 1 ? "" : "s",
                     room.limited_by);
}

// "it asks for 201 of at most 48".
std::string Shortfall(const Room& room, const Plan& plan) {
  Resources total = BaseRequests(plan);
  total.Set("pods", std::int64_t{plan.executors.count} + 1);
  total.Set(names::kDriversResource, 1);
  return fmt::format("it asks for {} of at most {}",
                     api::FormatAmount(room.limited_by, total[room.limited_by]),
                     api::FormatAmount(room.limited_by, room.quota));
}

}  // namespace

Resources BaseRequests(const Plan& plan) {
  Resources total;
  for (const auto* pods : {&plan.driver, &plan.executors}) {
    if (pods->sized) total += pods->sized->requests * pods->count;
  }
  return total.Positive();
}

QueueFit FitQueue(const Plan& plan, const api::JobKind& kind, const api::QueueConfig& queue_config,
                  std::string_view cluster_queue, bool cohort_known) {
  const api::QueuePolicy& queue = *api::Find(queue_config.cluster_queues, cluster_queue);
  const auto say = [&](bool ever, std::string_view verdict, std::string_view why) {
    return QueueFit{ever, spark::OneLine(fmt::format("the base {} ClusterQueue {}: {}", verdict,
                                                     cluster_queue, why),
                                         spark::Findings::kMaxLength)};
  };
  for (const auto& [name, amount] : BaseRequests(plan)) {
    if (queue.Covers(name)) continue;
    return say(
        false, "can never fit",
        fmt::format("it has no quota for {} (unless Kueue is set to exclude that resource)", name));
  }
  const Room own = RoomIn(queue.nominal, plan);
  if (own.executors >= plan.executors.count)
    return say(true, "fits", "it has " + Describe(own, plan, kind));
  const Room most = RoomIn(WithBorrowing(queue_config, queue, cohort_known), plan);
  if (most.executors >= plan.executors.count) {
    return say(true, "must borrow from the cohort of",
               "its own quota has " + Describe(own, plan, kind));
  }
  return say(false, "can never fit",
             fmt::format("{}it has {} ({}); ask for less, or choose another queue",
                         queue.cohort.empty() ? "" : "with all that it can borrow, ",
                         Describe(most, plan, kind), Shortfall(most, plan)));
}

std::string Suggestion(std::string_view name, const std::vector<std::string_view>& known) {
  const auto nearest = spark::Nearest(name, known);
  return nearest ? fmt::format("; did you mean {}?", spark::Shown(*nearest)) : "";
}

std::optional<std::string> FindMissingClass(std::string_view kind, std::string_view name,
                                            const api::ByName<api::PriorityClass>& classes) {
  if (name.empty() || classes.contains(name)) return std::nullopt;
  const auto known = classes | std::views::keys;
  return fmt::format("{} {} does not exist, so the job cannot start until it does{}", kind,
                     spark::Shown(name), Suggestion(name, {known.begin(), known.end()}));
}

}  // namespace quota
