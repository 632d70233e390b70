#include "tests/unit/ledger/scene.h"

namespace ledger_test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

// A job whose base and only increment are full.
class Ranking : public testing::Test {
 protected:
  Ranking() {
    scene.AddAdmitted(1);
    scene.AddRunning();
    scene.AddRunning();
    scene.AddGated();
  }

  [[nodiscard]] std::int32_t At(std::int32_t rank) const {
    return quota::PriorityAt(rank, scene.settings);
  }
  std::int32_t& PriorityOf(const std::string& name) { return scene.workloads[name].priority.value; }

  Scene scene;
};

TEST_F(Ranking, ARequestStaysBelowAnIncrementThatStillHasARequestsRank) {
  PriorityOf("1") = At(quota::rank::kBeyondShare);
  EXPECT_THAT(scene.Reconcile(), UnorderedElementsAre("create 1x1", "edit 1"));
  scene.ApplyToWorkloads();
  EXPECT_EQ(PriorityOf("1"), At(0));
  EXPECT_EQ(PriorityOf("2"), At(quota::rank::kBeyondShare));
}

TEST_F(Ranking, AnIncrementFallsOnlyAfterItsJobsRequestHas) {
  PriorityOf("1") = At(0);
  EXPECT_THAT(scene.Reconcile(), ElementsAre("create 1x1"));
  scene.ApplyToWorkloads();
  ASSERT_EQ(PriorityOf("2"), At(0));

  scene.shares.jobs[scene.job.Key()].holding_rank = 1;
  EXPECT_THAT(scene.Reconcile(), ElementsAre("edit 2"));
  scene.ApplyToWorkloads();
  EXPECT_THAT(scene.Reconcile(), ElementsAre("edit 1"));
  scene.ApplyToWorkloads();
  EXPECT_EQ(PriorityOf("1"), At(1));
  EXPECT_EQ(PriorityOf("2"), At(1));
}

}  // namespace
}  // namespace ledger_test
