#include "quota/queue_policy.h"

#include "api/names.h"
#include "tests/unit/ledger/scene.h"

namespace ledger_test {
namespace {

TEST(FindStarved, FindsWhereOnlyIncrementsKeepALongWaitingJobOut) {
  const struct {
    const char* name;
    int cpus;
    api::Duration waited;
    bool starved;
  } cases[] = {{"it would fit without the increments", 5, 30s, true},
               {"it has not waited long", 5, 29s, false},
               {"it fits already, so it waits for something else", 2, 30s, false},
               {"it would not fit even without them", 7, 30s, false}};
  for (const auto& each : cases) {
    SCOPED_TRACE(each.name);
    Scene scene;
    scene.AddAdmitted(4);
    api::Workload& waiting = scene.AddPending(each.cpus);
    waiting.role = api::WorkloadRole::kForeign;
    waiting.queue = sim::kQueue;
    waiting.Set("QuotaReserved", false, "Pending", "", scene.now - each.waited);
    std::vector<quota::WorkloadPtr> all;
    all.reserve(scene.workloads.size());
    for (const auto& [name, workload] : scene.workloads)
      all.push_back(std::make_shared<const api::Workload>(workload));
    EXPECT_EQ(quota::FindStarved(sim::MakeQueueConfig({{"a", 8}, {"b", 1}}), all, scene.now - 30s),
              (each.starved ? quota::Starved{{sim::kQueue, "a", api::kCpu}} : quota::Starved()));
  }
}

TEST(ResolvePriority, FollowsKueuesOrder) {
  api::QueueConfig queue_config = sim::MakeQueueConfig({});
  api::Job job;
  const auto resolve = [&](const char* driver, const char* executor) {
    return quota::ResolvePriority(queue_config, job,
                                  {{.sized = api::Share({.priority_class = driver})},
                                   {.sized = api::Share({.priority_class = executor})}})
        .value()
        .value;
  };
  EXPECT_EQ(resolve("", ""), 0);
  queue_config.priority_classes = {
      {"usual", {.value = 1, .global_default = true}}, {"a", {.value = 2}}, {"b", {.value = 3}}};
  EXPECT_EQ(resolve("", ""), 1);
  EXPECT_EQ(resolve("usual", "b"), 3);
  EXPECT_EQ(resolve("a", "b"), 2);
  queue_config.workload_priority_classes["default"] = {.value = 7};
  EXPECT_EQ(resolve("a", "b"), 7);
  job.labels.Edit()[names::kPriorityClassLabel] = "high";
  EXPECT_EQ(resolve("a", "b"), 100);
}

}  // namespace
}  // namespace ledger_test
