#include "cli/explain/queue_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <ranges>

#include "api/names.h"
#include "api/quantity.h"

namespace explain {
namespace {

using api::Resources;
using Quota = Resources QueueQuota::Flavor::*;

constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();
// Kueue takes no more groups, flavors in a group, or resources in a group.
constexpr std::ptrdiff_t kMaxEntries = 64;

auto FirstItems(api::Json list) { return list.Items() | std::views::take(kMaxEntries); }

// What a pod takes from one group. Kueue counts the pods themselves, and we the drivers, only
// where the queue covers that.
Resources Within(const QueueQuota::Group& group, const api::SharedShape& pod, bool driver) {
  Resources taken;
  if (!pod) return taken;
  for (const auto& [name, unused] : group.covered) {
    const bool counted = name == "pods" || (driver && name == names::kDriversResource);
    taken.Set(name, counted ? 1 : pod->requests[name]);
  }
  return taken;
}

struct Room {
  std::int64_t executors = -1;  // Beside the driver; -1 if the driver does not fit.
  std::string limited_by;
};

std::string Scarcest(const Resources& pod, const Resources& room) {
  for (const auto& entry : pod) {
    if (entry.second > 0 && Resources{entry}.TimesIn(room) == pod.TimesIn(room)) return entry.first;
  }
  return "";
}

Room RoomIn(const QueueQuota::Group& group, const quota::Plan& plan, Quota quota) {
  const Resources driver = Within(group, plan.driver.sized, /*driver=*/true);
  const Resources executor = Within(group, plan.executors.sized, /*driver=*/false);
  const auto holds_driver = [&](const QueueQuota::Flavor& flavor) {
    return driver.FitsIn(flavor.*quota);
  };
  const auto homes = std::ranges::count_if(group.flavors, holds_driver);
  Room best;
  for (const QueueQuota::Flavor& flavor : group.flavors) {
    if (homes == 0) return {.limited_by = Scarcest(driver, flavor.*quota)};
    const bool shared = homes == 1 && holds_driver(flavor);
    const Resources left = shared ? flavor.*quota - driver : flavor.*quota;
    if (executor.TimesIn(left) > best.executors)
      best = {executor.TimesIn(left), Scarcest(executor, left)};
  }
  return best;
}

Room RoomIn(const QueueQuota& queue, const quota::Plan& plan, Quota quota) {
  Room least{.executors = kUnlimited};
  for (const QueueQuota::Group& group : queue.groups) {
    Room room = RoomIn(group, plan, quota);
    if (room.executors < least.executors) least = std::move(room);
  }
  return least;
}

// A resource that the base requests and the queue has no quota for, or empty.
std::string Uncovered(const quota::Plan& plan, const QueueQuota& queue) {
  for (const quota::PodSetPlan* set : {&plan.driver, &plan.executors}) {
    if (set->count == 0) continue;
    for (const auto& [name, amount] : set->sized->requests) {
      const auto covers = [&](const QueueQuota::Group& group) { return group.covered.Has(name); };
      if (std::ranges::none_of(queue.groups, covers)) return name;
    }
  }
  return "";
}

std::string Describe(const Room& room, const quota::Plan& plan, api::JobKind kind) {
  const std::string_view driver = api::RoleName(kind, api::Role::kDriver);
  if (room.executors < 0) return fmt::format("too little {} for the {}", room.limited_by, driver);
  if (room.executors == kUnlimited || !plan.executors.sized)
    return fmt::format("room for the {}", driver);
  return fmt::format("room for the {} and {} {}{}, limited by {}", driver, room.executors,
                     api::RoleName(kind, api::Role::kExecutor), room.executors == 1 ? "" : "s",
                     room.limited_by);
}

}  // namespace

QueueQuota DecodeQueueQuota(api::Json cluster_queue) {
  const api::Json spec = cluster_queue["spec"];
  const bool in_cohort = !spec["cohortName"].Text().empty() || !spec["cohort"].Text().empty();
  QueueQuota queue{.name = cluster_queue["metadata"]["name"].String()};
  for (const api::Json listed : FirstItems(spec["resourceGroups"])) {
    QueueQuota::Group& group = queue.groups.emplace_back();
    for (const api::Json name : FirstItems(listed["coveredResources"]))
      group.covered.Set(name.Text(), 0);
    for (const api::Json quotas : FirstItems(listed["flavors"])) {
      QueueQuota::Flavor& flavor = group.flavors.emplace_back();
      Resources borrowed;
      for (const api::Json resource : FirstItems(quotas["resources"])) {
        const std::string_view name = resource["name"].Text();
        flavor.nominal.Set(name, api::ParseAmount(name, resource["nominalQuota"]).value_or(0));
        if (in_cohort)
          borrowed.Set(name,
                       api::ParseAmount(name, resource["borrowingLimit"]).value_or(kUnlimited));
      }
      flavor.with_borrowing = flavor.nominal + borrowed;
    }
  }
  return queue;
}

QueueFit FitQueue(const quota::Plan& plan, api::JobKind kind, const QueueQuota& queue) {
  const auto say = [&](bool ever, std::string_view verdict, std::string_view why) {
    return QueueFit{ever, spark::OneLine(fmt::format("the base {} ClusterQueue {}: {}", verdict,
                                                     queue.name, why),
                                         spark::Findings::kMaxLength)};
  };
  if (const std::string missing = Uncovered(plan, queue); !missing.empty()) {
    return say(false, "can never fit",
               fmt::format("it has no quota for {} (unless Kueue is set to exclude that resource)",
                           missing));
  }
  const Room own = RoomIn(queue, plan, &QueueQuota::Flavor::nominal);
  if (own.executors >= plan.executors.count)
    return say(true, "fits", "it has " + Describe(own, plan, kind));
  const Room most = RoomIn(queue, plan, &QueueQuota::Flavor::with_borrowing);
  if (most.executors < plan.executors.count)
    return say(false, "can never fit", "it has " + Describe(most, plan, kind));
  return say(true, "must borrow from the cohort of",
             "its own quota has " + Describe(own, plan, kind));
}

}  // namespace explain
