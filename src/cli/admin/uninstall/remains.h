// What spark-kueue has put on other people's objects, and the writes that take it off.
#pragma once

#include <expected>
#include <map>
#include <string>
#include <vector>

#include "api/meta.h"
#include "kube/client.h"
#include "kube/paths.h"

namespace admin {

struct Undo {
  kube::Resource resource;
  api::Meta meta;
  kube::PatchType patch_type = kube::PatchType::kMerge;
  std::string patch;  // Empty for none.
  bool then_delete = false;
};

struct AffectedJob {
  bool waits = false;  // Its driver is at the gate, or we suspended it.
  int running_pods = 0;
  int waiting_pods = 0;
};

struct Remains {
  std::vector<Undo> marks;
  std::vector<Undo> gates;
  std::vector<Undo> workloads;  // Those that hold no quota come first, lest they get it.
  std::map<api::JobKey, AffectedJob> jobs;
  bool marks_stay = false;  // In a spec that cannot be edited.
};

std::expected<Remains, kube::Error> FindRemains(kube::Client& client);

}  // namespace admin
