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
  Pod after = Executor(1);
  after.meta.version = "8";
  EXPECT_TRUE(OnlyVersionDiffers(Executor(1), after));
  after.deletion_cost = 1;
  EXPECT_FALSE(OnlyVersionDiffers(Executor(1), after));
}

}  // namespace
}  // namespace api
