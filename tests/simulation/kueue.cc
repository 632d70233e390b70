#include "tests/simulation/kueue.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "api/names.h"
#include "api/strings.h"

namespace sim {
namespace {

// Kueue compares only the keys that the flavor has.
bool MayRunOn(const api::Workload& workload, const api::StringMap& labels) {
  for (const api::PodSet& pod_set : workload.pod_sets) {
    const api::PodShape& shape = pod_set.sized->shape;
    for (const auto& [key, value] : labels) {
      const std::string_view wanted = api::Lookup(shape.node_selector, key);
      const std::string_view affinity = api::Lookup(shape.placement, "affinity");
      if (!wanted.empty() && wanted != value) return false;
      if (!affinity.empty() &&
          affinity.contains(
              fmt::format(R"("key":"{}","operator":"NotIn","values":["{}"])", key, value))) {
        return false;
      }
    }
  }
  return true;
}

bool IsQueued(const api::Workload& workload) {
  const api::Condition* requeued = workload.Find("Requeued");
  return workload.active && !workload.Reserved() && !workload.Finished() &&
         (requeued == nullptr || requeued->status == "True");
}

}  // namespace

std::string FlavorOf(const api::Workload& workload) {
  const auto& assignment = workload.pod_sets.front().assignment;
  return assignment ? assignment->flavors.at(api::kCpu) : "";
}

int Kueue::Free(const std::string& flavor) const {
  int free = queue_.flavors.at(flavor);
  for (const auto& [name, workload] : server_.workloads.stored()) {
    if (FlavorOf(*workload) == flavor) free -= HeldBy(*workload);
  }
  return free;
}

bool Kueue::Step() {
  std::vector<quota::WorkloadPtr> pending;
  for (const auto& [name, workload] : server_.workloads.stored()) {
    if (Maintain(*quota::WorkloadPtr(workload))) return true;
    if (IsQueued(*workload)) pending.push_back(workload);
  }
  std::ranges::sort(pending, {}, [](const quota::WorkloadPtr& each) {
    return std::tuple(-std::int64_t{each->priority.value}, each->meta.created,
                      each->meta.uid.size(), each->meta.uid);
  });
  for (const quota::WorkloadPtr& workload : pending) {
    const Try result = Schedule(*workload);
    if (result != Try::kNoRoom) return result == Try::kDecided;
    if (workload->Find("QuotaReserved") != nullptr) continue;
    server_.workloads.Update(*workload, [this](api::Workload& each) {
      each.Set("QuotaReserved", false, "Pending", "insufficient unused quota", server_.now);
    });
    return true;
  }
  return false;
}

void Kueue::Evict(const api::Workload& workload, const std::string& reason) {
  server_.workloads.Update(workload, [&](api::Workload& each) {
    each.Set("Evicted", true, reason, reason, server_.now);
    for (api::PodSet& pod_set : each.pod_sets) pod_set.updates.clear();
  });
}

bool Kueue::Maintain(const api::Workload& workload) {
  if (workload.Finished()) return false;
  const auto set = [&](const char* type, const char* reason) {
    server_.workloads.Update(workload, [&](api::Workload& each) {
      each.Set(type, true, reason, "", server_.now);
      if (!queue_.has_check || type != std::string_view("Admitted")) return;
      // Like a ProvisioningRequest, the check names each Workload's own capacity.
      for (api::PodSet& pod_set : each.pod_sets) {
        if (each.Annotation(names::kSliceNameAnnotation).empty()) {
          pod_set.updates = {{.annotations = {{"request", each.meta.name}}}};
        }
      }
    });
    return true;
  };
  const api::Condition* requeued = workload.Find("Requeued");
  if (!workload.active && !workload.Is("Evicted")) {
    Evict(workload, "Deactivated");
    return true;
  }
  if (!workload.owned && !workload.job_uid.empty()) return set("Finished", "OwnerNotFound");
  if (workload.active && requeued != nullptr && requeued->status == "False") {
    return set("Requeued", "BackoffFinished");
  }
  return workload.Reserved() && !workload.Leaving() && !workload.Is("Admitted") &&
         set("Admitted", "Admitted");
}

quota::WorkloadPtr Kueue::Replaced(const api::Workload& slice) const {
  const std::string_view key = slice.Annotation(names::kSliceReplacesAnnotation);
  const auto old = server_.workloads.Get(std::string(key.substr(key.find('/') + 1)));
  return old && HeldBy(*old) > 0 ? old : nullptr;
}

bool Kueue::HasDriverSlotFor(const api::Workload& workload) const {
  if (queue_.drivers == INT32_MAX || !workload.Total().Has(names::kDriversResource)) return true;
  return std::ranges::count_if(server_.workloads.stored(), [](const auto& entry) {
           return entry.second->Reserved() && entry.second->Total().Has(names::kDriversResource);
         }) < queue_.drivers;
}

Kueue::Try Kueue::Schedule(const api::Workload& workload) {
  const quota::WorkloadPtr old = Replaced(workload);
  if (!old && !HasDriverSlotFor(workload)) return Try::kNoRoom;
  const int request = Cpus(workload.Total()) - (old ? HeldBy(*old) : 0);
  std::vector<std::string> flavors;
  for (const auto& [flavor, cpus] : queue_.flavors) {
    if (old ? FlavorOf(*old) == flavor : MayRunOn(workload, LabelsOf(queue_.labels, flavor)))
      flavors.push_back(flavor);
  }
  for (const std::string& flavor : flavors) {
    if (request > std::max(0, Free(flavor))) continue;
    if (old) {
      server_.workloads.Update(*old, [this](api::Workload& each) {
        each.Set("Finished", true, "WorkloadSliceReplaced", "", server_.now);
      });
    }
    Admit(workload, flavor, INT32_MAX);
    return Try::kDecided;
  }
  for (const std::string& flavor : flavors) {
    const Try result =
        queue_.preempts ? Preempt(workload, flavor, request - Free(flavor)) : Try::kNoRoom;
    if (result != Try::kNoRoom) return result;
    if (workload.role != api::WorkloadRole::kIncrement ||
        !workload.Annotation(names::kForPoolAnnotation).empty())
      continue;
    const int count = Free(flavor) / Cpus(workload.pod_sets.front().sized->requests);
    if (count < 1) continue;
    Admit(workload, flavor, count);
    return Try::kDecided;
  }
  return Try::kNoRoom;
}

Kueue::Try Kueue::Preempt(const api::Workload& workload, const std::string& flavor, int missing) {
  std::vector<quota::WorkloadPtr> victims;
  for (const auto& [name, other] : server_.workloads.stored()) {
    if (FlavorOf(*other) == flavor && HeldBy(*other) > 0 &&
        other->priority.value < workload.priority.value) {
      victims.push_back(other);
    }
  }
  std::ranges::sort(victims, std::greater(), [](const quota::WorkloadPtr& each) {
    return std::tuple(each->Is("Evicted"), -std::int64_t{each->priority.value},
                      each->Find("QuotaReserved")->since, each->meta.uid);
  });
  std::size_t needed = 0;
  while (needed < victims.size() && missing > 0) missing -= HeldBy(*victims[needed++]);
  if (missing > 0) return Try::kNoRoom;
  Try result = Try::kAwaitsVictims;
  while (needed-- > 0) {
    const quota::WorkloadPtr& victim = victims[needed];
    if (missing + HeldBy(*victim) <= 0) {
      missing += HeldBy(*victim);  // The others free enough without it.
    } else if (!victim->Is("Evicted")) {
      Evict(*victim, "Preempted");
      result = Try::kDecided;
    }
  }
  return result;
}

void Kueue::Admit(const api::Workload& workload, const std::string& flavor, int count) {
  server_.workloads.Update(workload, [&](api::Workload& each) {
    Reserve(each, flavor, server_.now, count);
    if (!queue_.has_check || each.role == api::WorkloadRole::kSlice)
      each.Set("Admitted", true, "Admitted", "", server_.now);
  });
}

}  // namespace sim
