#include "api/packed_pod.h"

#include <gtest/gtest.h>

namespace api {
namespace {

Pod Executor(int number) {
  const std::string id = std::to_string(number);
  return {.meta = {.ns = "team",
                   .name = "etl-exec-" + id,
                   .uid = "uid-" + id,
                   .version = "7" + id,
                   .created = Time(Duration(number))},
          .job_name = "etl",
          .number = number,
          .started = Time(Duration(number * 2)),
          .ready = number % 2 == 0};
}

TEST(PackedPod, PodsThatShareTheRestComeBackWhole) {
  std::vector<PackedPod> packed;
  packed.reserve(6);
  for (int number = 0; number < 6; ++number) packed.emplace_back(Executor(number));
  for (int number = 0; const PackedPod& each : packed) {
    EXPECT_EQ(each.identity().version, Executor(number).meta.version);
    EXPECT_TRUE(each.Unpack() == Executor(number++));
  }
  EXPECT_TRUE(PackedPod(Pod()).Unpack() == Pod());
}

TEST(PackedPod, AnyChangeButTheVersionsCounts) {
  const auto same_after = [](void (*change)(Pod&)) {
    Pod after = Executor(1);
    change(after);
    return PackedPod(Executor(1)).SameButForVersion(PackedPod(after));
  };
  EXPECT_TRUE(same_after([](Pod& pod) { pod.meta.version = "8"; }));
  EXPECT_FALSE(same_after([](Pod& pod) { pod.deletion_cost = 1; }));
  EXPECT_FALSE(same_after([](Pod& pod) { pod.meta.uid = "other"; }));
  EXPECT_FALSE(same_after([](Pod& pod) { pod.meta.terminating = true; }));
  EXPECT_FALSE(same_after([](Pod& pod) { pod.started += Duration(1); }));
  EXPECT_FALSE(same_after([](Pod& pod) { pod.number = 2; }));
}

}  // namespace
}  // namespace api
