#include <gmock/gmock.h>

#include "world.h"

namespace status_test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr World::Instant kStart;

TEST(StatusWriter, WritesOnlyWhenAFieldChanges) {
  World world;
  world.Run(10s);
  EXPECT_TRUE(world.writes.empty());
  world.Put(Executor(1));
  world.Run(10s);
  world.Put(Executor(1));
  world.Edit(R"({"metadata":{"labels":{"a":"b"}}})");
  world.Run(10s);
  EXPECT_THAT(world.writes, ElementsAre(kStart + 10s));
  EXPECT_EQ(world.Recorded().active, 1);
  EXPECT_EQ(world.Recorded().max_id, 1);
}

TEST(StatusWriter, SpacesWritesFromTheStartOfItsTermAndDeliversTheLastValue) {
  World world;
  for (int id = 1; id < 70; ++id) {
    world.Put(Executor(id));
    world.Run(100ms);
  }
  world.Put(Executor(70));
  world.Run(1min);
  EXPECT_THAT(world.writes, ElementsAre(kStart + 3s, kStart + 6s, kStart + 9s));
  EXPECT_EQ(world.Recorded().active, 70);
}

TEST(StatusWriter, AnExecutorThatCameAndWentBetweenTwoTalliesCounts) {
  World world;
  world.Remove(Executor(7));
  world.Run(10s);
  EXPECT_EQ(world.Recorded().active, 0);
  EXPECT_EQ(world.Recorded().max_id, 7);
}

TEST(StatusWriter, HoldsBack) {
  const struct {
    std::string_view name;
    std::string edit;
    bool crd_keeps_fields = true;
  } cases[] = {
      {"before currentState exists", R"({"status":{"currentState":null}})"},
      {"while the CRD would prune the fields", "{}", false},
      {"when the operator writes them", R"({"metadata":{"managedFields":[
         {"manager":"fabric8","fieldsV1":{"f:status":{"f:activeExecutors":{}}}}]}})"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    World world;
    world.crd_keeps_fields = c.crd_keeps_fields;
    world.Edit(c.edit);
    world.Put(Executor(1));
    world.Run(1min);
    EXPECT_TRUE(world.writes.empty());
  }
}

TEST(StatusWriter, RestoresErasedFieldsFromMemory) {
  World world;
  world.Remove(Executor(9));
  world.Run(10s);
  world.Edit(R"({"status":{"maxExecutorId":null,"activeExecutors":null}})");
  world.Run(10s);
  EXPECT_EQ(world.Recorded().max_id, 9);
  EXPECT_EQ(world.Recorded().active, 0);
}

TEST(StatusWriter, NeverWritesOnAnAttemptThatBeganMeanwhile) {
  World world;
  world.Put(Executor(1));
  world.before_write = [&] {
    world.Edit(R"({"status":{"currentAttemptSummary":{"attemptInfo":{"id":1}}}})");
  };
  world.Run(1min);
  EXPECT_TRUE(world.writes.empty());
}

TEST(StatusWriter, SpacesTheRetryOfAWriteThatMayHaveLanded) {
  World world;
  world.failures = {{.status = 409}, {.status = 0}};
  world.Put(Executor(1));
  world.Run(1min);
  EXPECT_THAT(world.writes, ElementsAre(kStart + 3s, kStart + 6010ms));
  EXPECT_EQ(world.Recorded().ready, 1);
}

TEST(StatusWriter, WritesAgainWhenTheFieldsWerePruned) {
  World world;
  world.writes_to_prune = 1;
  world.Put(Executor(1));
  world.Run(1min);
  EXPECT_EQ(world.writes.size(), 2U);
  EXPECT_EQ(world.Recorded().ready, 1);
}

TEST(StatusWriter, ClearsWhatASettingTurnsOff) {
  World world;
  world.settings.executor_state = true;
  world.Put(Executor(1));
  world.Run(10s);
  world.settings.executor_counts = false;
  world.Run(10s);
  EXPECT_FALSE(world.Recorded().active || world.Recorded().ready);
  EXPECT_TRUE(world.Recorded().max_id && world.Recorded().states);
  world.settings.executor_state = false;
  world.Run(10s);
  EXPECT_FALSE(world.Recorded().states);
}

}  // namespace
}  // namespace status_test
