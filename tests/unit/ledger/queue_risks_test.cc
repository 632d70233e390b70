#include "quota/queue_risks.h"

#include "tests/unit/ledger/scene.h"

namespace ledger_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(QueueRisks, NameThePolicyAndTheFix) {
  Scene scene;
  const auto risks = [&scene] { return quota::QueueRisks(scene.catalog, scene.job, scene.plan); };
  api::QueuePolicy& policy = scene.catalog.cluster_queues[sim::kQueue];
  EXPECT_THAT(risks(), IsEmpty());
  policy.within_queue = "LowerPriority";
  EXPECT_THAT(risks(), IsEmpty());
  policy.cohort = "all";
  policy.reclaim_within_cohort = "Any";
  EXPECT_THAT(risks(), ElementsAre(HasSubstr("reclaimWithinCohort")));
}

}  // namespace
}  // namespace ledger_test
