#include "api/names.h"
#include "jobs/apache_cluster/integration.h"
#include "tests/unit/ledger/scene.h"

namespace ledger_test {
namespace {

using quota::Mode;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

TEST(Growth, ReleasesWhatFitsAndAsksForOneSmallIncrement) {
  Scene scene;
  for (int i = 0; i < 45; ++i) scene.AddGated();
  EXPECT_THAT(scene.Reconcile(), ElementsAre("release e1", "create 10x1"));
  EXPECT_EQ(scene.Written().priority, api::Priority{.value = scene.settings.increment_priority});
  EXPECT_EQ(scene.Written().pod_sets[0].sized->shape.node_selector,
            (api::StringMap{{"zone", "a"}}));
}

TEST(Growth, ThePendingIncrementFollowsDemand) {
  Scene scene;
  scene.AddRunning();
  for (int i = 0; i < 3; ++i) scene.AddGated();
  scene.Reconcile();
  scene.ApplyToWorkloads();
  EXPECT_THAT(scene.Reconcile(), IsEmpty());
  scene.pods.erase("e4");
  EXPECT_THAT(scene.Reconcile(), ElementsAre("edit 1"));
  EXPECT_EQ(scene.Written().pod_sets[0].count, 2);
  scene.pods.erase("e3");
  scene.pods.erase("e2");
  EXPECT_THAT(scene.Reconcile(), ElementsAre("delete 1"));
}

TEST(Growth, ARequestIsRaisedOnlyOnceKueueHasHadTimeToAdmitIt) {
  Scene scene;
  scene.AddRunning();
  scene.AddGated();
  scene.Reconcile();
  scene.ApplyToWorkloads();
  scene.AddGated();
  EXPECT_THAT(scene.Reconcile(), IsEmpty());
  EXPECT_THAT(scene.After(1s), ElementsAre("edit 1"));
  EXPECT_THAT(scene.outcome().report.why, HasSubstr("Workload 1 waits in its queue"));
}

TEST(Growth, ARequestNeverOutranksTheJobsOwnIncrements) {
  Scene scene;
  scene.shares.jobs[scene.job.Key()].holding_rank = 1;
  scene.AddRunning();
  scene.AddGated();
  scene.Reconcile();
  EXPECT_EQ(scene.Written().priority.value, quota::PriorityAt(1, scene.settings));
}

TEST(Growth, AnIncrementThatWasNeverAdmittedHidesNoOverdraft) {
  Scene scene;
  scene.AddRunning();
  scene.AddRunning();
  scene.AddAdmitted(1).Set("Admitted", false, "Checks", "", scene.now);
  scene.workloads["1"].meta.terminating = true;
  EXPECT_THAT(scene.Reconcile(), ElementsAre("unfinalize 1", "create 1x1"));
  scene.After(1s);
  EXPECT_EQ(scene.outcome().report.overdraft, 1);
}

TEST(Growth, EachShapeHasItsOwnRequest) {
  Scene scene;
  scene.AddRunning();
  scene.AddGated(1);
  scene.AddGated(4);
  scene.AddGated(4);
  EXPECT_THAT(scene.Reconcile(), ElementsAre("create 1x1", "create 2x4"));
}

TEST(Growth, SpareRoomGoesBackAfterTheLingerSmallestFirst) {
  Scene scene;
  scene.AddAdmitted(4);
  scene.AddAdmitted(2);
  for (int i = 0; i < 4; ++i) scene.AddRunning();
  EXPECT_THAT(scene.Reconcile(), IsEmpty());
  EXPECT_EQ(scene.outcome().wake, scene.now + 5s);
  EXPECT_THAT(scene.After(5s), ElementsAre("delete 2", "status 1"));
  EXPECT_EQ(scene.Written().pod_sets[0].Held(), 3);
}

TEST(Growth, APartialGrantIsReclaimedAgainstItsSpecCount) {
  Scene scene;
  scene.AddAdmitted(100).pod_sets[0].assignment->count = 5;
  for (int i = 0; i < 4; ++i) scene.AddRunning();
  scene.Reconcile();
  scene.After(5s);
  EXPECT_EQ(scene.Written().pod_sets[0].reclaimable, 97);
}

TEST(Growth, AReplacementTakesSpareRoomButNotThatOfAPodStillGoing) {
  Scene scene;
  scene.AddAdmitted(1);
  scene.AddRunning();
  scene.AddRunning().meta.terminating = true;
  scene.AddGated();
  EXPECT_THAT(scene.Reconcile(), ElementsAre("create 1x1"));
  scene.pods.erase("e2");
  EXPECT_THAT(scene.Reconcile(), ElementsAre("release e3"));
}

TEST(Growth, ASmallExecutorLeavesALargeGrantFreeToGoBack) {
  Scene scene;
  scene.AddRunning();
  scene.AddAdmitted(1, 8);
  scene.AddGated();
  EXPECT_THAT(scene.Reconcile(), ElementsAre("create 1x1"));
}

TEST(Growth, OtherModesGrowInSizeButNeverInNumber) {
  for (const Mode mode : {Mode::kFixed, Mode::kReserveMax}) {
    Scene more(mode, 2);
    for (int i = 0; i < 3; ++i) more.AddGated();
    EXPECT_THAT(more.Reconcile(), ElementsAre("release e1", "release e2"));
    Scene larger(mode, 2);
    for (int i = 0; i < 3; ++i) larger.AddGated(2);
    EXPECT_THAT(larger.Reconcile(), ElementsAre("release e1", "create 1x2"));
  }
}

TEST(Growth, AnEvictedIncrementCostsTheCheapestExecutorsAndIsKeptUntilTheyAreGone) {
  Scene scene;
  scene.AddAdmitted(1);
  scene.AddAdmitted(3);
  for (int i = 0; i < 4; ++i) scene.AddRunning();
  scene.pods["e1"].phase = api::Phase::kPending;
  scene.Evict("2");
  EXPECT_THAT(scene.Reconcile(), UnorderedElementsAre("delete e1", "delete e4"));
  scene.pods.erase("e1");
  scene.pods["e4"].meta.terminating = true;
  EXPECT_THAT(scene.After(1min), ElementsAre("status 2"));
  EXPECT_EQ(sim::HeldBy(scene.Written()), 1);
  EXPECT_EQ(scene.outcome().report.overdraft, 0);
  scene.pods.erase("e4");
  EXPECT_THAT(scene.Reconcile(), ElementsAre("delete 2"));
}

TEST(Growth, AClusterLosesItsHighestOrdinals) {
  Scene scene(Mode::kElastic, 1, apache_cluster::kKind);
  scene.AddAdmitted(1);
  scene.AddRunning().phase = api::Phase::kPending;
  scene.AddRunning();
  scene.Evict("1");
  EXPECT_THAT(scene.Reconcile(), ElementsAre("delete e2"));
}

TEST(Growth, AGrantOnAnotherFlavorIsUsedIfThePodsCanRunThere) {
  Scene scene;
  scene.queue_config.flavors["b"] = {};
  scene.AddRunning();
  scene.AddGated();
  api::Workload& increment = scene.AddAdmitted(1, 1, "b");
  api::PodShape shape = increment.pod_sets[0].sized->shape;
  shape.node_selector["zone"] = "a";
  increment.pod_sets[0].sized = api::Share(shape);
  EXPECT_THAT(scene.Reconcile(), ElementsAre("release e2"));
  scene.queue_config.flavors["b"].node_selector["zone"] = "b";
  EXPECT_THAT(scene.Reconcile(), ElementsAre("delete 1"));
}

TEST(Growth, AnIncrementRulesOutFlavorsWithOtherKeysInEachOfItsTerms) {
  Scene scene;
  scene.queue_config =
      sim::MakeQueueConfig({{"a", 8}, {"b", 8}, {"c", 8}}, {{"c", {{"disk", "ssd"}}}});
  scene.AddRunning();
  api::PodShape shape = sim::Shape(1)->shape;
  const auto affinity = [](std::string_view terms) {
    return R"({"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[)" +
           std::string(terms) + "]}}}";
  };
  shape.placement["affinity"] =
      affinity(R"({"matchExpressions":[{"key":"k","operator":"Exists"}]},{})");
  scene.AddGated().sized = api::Share(shape);
  ASSERT_THAT(scene.Reconcile(), ElementsAre("create 1x1"));
  const std::string avoid = R"({"key":"disk","operator":"NotIn","values":["ssd"]})";
  EXPECT_EQ(scene.Written().pod_sets[0].sized->shape.placement.at("affinity"),
            affinity(R"({"matchExpressions":[{"key":"k","operator":"Exists"},)" + avoid +
                     R"(]},{"matchExpressions":[)" + avoid + "]}"));
}

TEST(Growth, APodThatCannotBeWrittenGoesLast) {
  Scene scene;
  scene.AddGated();
  scene.AddGated();
  scene.refused = {"e1"};
  EXPECT_THAT(scene.Reconcile(), Contains("release e2"));
}

TEST(Growth, AFewOldExecutorsAreReplacedToProveDemand) {
  Scene scene;
  scene.workloads["base"].annotations.Edit()[names::kWriteOffAnnotation] = "60";
  scene.AddRunning();
  for (int i = 0; i < 15; ++i) scene.AddGated();
  scene.Reconcile();
  scene.ApplyToWorkloads();
  EXPECT_THAT(scene.After(60s),
              testing::AllOf(testing::SizeIs(10), testing::Each(testing::StartsWith("delete e"))));
  for (int i = 2; i < 12; ++i) scene.pods.erase("e" + std::to_string(i));
  EXPECT_THAT(scene.After(1s), IsEmpty()) << "the request stands while Spark makes them again";

  Scene wanted = scene;
  for (int i = 0; i < 10; ++i) wanted.AddGated();
  EXPECT_THAT(wanted.After(30s), IsEmpty());

  EXPECT_THAT(scene.After(2s), Contains("delete e16"));
  for (int i = 12; i < 17; ++i) scene.pods.erase("e" + std::to_string(i));
  EXPECT_THAT(scene.After(3s), ElementsAre("delete 1"));
}

TEST(Growth, HeldBackItReturnsSpareRoomInsteadOfReusingIt) {
  Scene scene;
  scene.starved = {{sim::kQueue, "a", api::kCpu}};
  scene.AddRunning();
  scene.AddAdmitted(1);
  scene.AddGated();
  EXPECT_THAT(scene.Reconcile(), ElementsAre("delete 1"));
  EXPECT_THAT(scene.outcome().report.why, HasSubstr("held back"));
  scene.starved = {{sim::kQueue, "b", api::kCpu}, {sim::kQueue, "a", "nvidia.com/gpu"}};
  EXPECT_THAT(scene.Reconcile(), ElementsAre("release e2"));
}

TEST(Growth, ALongGatedExecutorIsReplacedOnceThereIsRoom) {
  Scene scene;
  scene.workloads["base"].annotations.Edit()[names::kWriteOffAnnotation] = "60";
  scene.AddRunning();
  scene.AddGated();
  EXPECT_THAT(scene.Reconcile(), ElementsAre("create 1x1"));
  scene.pods.erase("e1");
  EXPECT_THAT(scene.After(60s), ElementsAre("delete e2"));
  scene.pods.erase("e2");
  scene.AddGated().meta.created -= 1h;  // A clock that is off must not cause a loop.
  EXPECT_THAT(scene.Reconcile(), ElementsAre("release e3"));
}

TEST(Overdraft, APodThatSlippedIsChargedOrRemoved) {
  Scene scene;
  scene.AddRunning().pool = {};
  EXPECT_THAT(scene.Reconcile(), ElementsAre("release e1"));

  scene.pods.erase("e1");
  scene.AddRunning();
  scene.AddRunning().pool = {};
  EXPECT_THAT(scene.Reconcile(), ElementsAre("create 1x1"));
  scene.ApplyToWorkloads();
  EXPECT_THAT(scene.After(59s), IsEmpty());
  EXPECT_THAT(scene.Reasons(), Contains("Overdraft"));
  EXPECT_THAT(scene.After(1s), ElementsAre("delete e3", "delete 1"));
}

// For a job whose share has no room left.
std::vector<std::string> ReconcileAtShare(const Scene& scene) {
  quota::Snapshot snapshot{
      .key = scene.job.Key(),
      .job = std::make_shared<const api::Job>(scene.job),
      .plan = std::make_shared<const quota::Plan>(scene.plan),
      .queue_config = std::make_shared<const api::QueueConfig>(scene.queue_config),
      .shares = std::make_shared<const quota::Shares>(
          quota::Shares{.jobs = {{scene.job.Key(), {.limit = 0}}}})};
  for (const auto& [name, pod] : scene.pods)
    snapshot.pods.push_back(std::make_shared<const api::Pod>(pod));
  for (const auto& [name, workload] : scene.workloads)
    snapshot.workloads.push_back(std::make_shared<const api::Workload>(workload));
  std::vector<std::string> actions;
  for (const quota::Action& action : quota::Reconcile(snapshot, {}, scene.now).actions)
    actions.push_back(sim::Describe(action.change));
  return actions;
}

TEST(Growth, ARequestThatKueueIsMakingRoomForIsNotWithdrawn) {
  Scene scene;
  scene.AddRunning();
  scene.AddGated();
  scene.Reconcile();
  scene.ApplyToWorkloads();
  api::Workload& request = scene.workloads.at("1");
  request.priority.value = quota::PriorityAt(quota::rank::kBeyondShare, scene.settings);
  EXPECT_THAT(ReconcileAtShare(scene), ElementsAre("delete 1"));
  request.awaits_victims = true;
  EXPECT_THAT(ReconcileAtShare(scene), IsEmpty());
}

TEST(Growth, AResizeThatKueueIsMakingRoomForKeepsItsRank) {
  Scene scene;
  scene.AddRunning();
  scene.Wish("e1", 3);
  scene.Reconcile();
  scene.ApplyToWorkloads();
  EXPECT_THAT(ReconcileAtShare(scene), ElementsAre("delete 1"));
  scene.workloads.at("1").awaits_victims = true;
  EXPECT_THAT(ReconcileAtShare(scene), IsEmpty());
}

TEST(Growth, ADriverWithOnlyRoomForAResizeLeftShrinksBackIntoItsBase) {
  Scene scene;
  api::Pod& driver = scene.pods["driver"];
  api::PodShape placed = driver.sized->shape;
  placed.node_selector["zone"] = "a";
  driver.sized = api::Share(std::move(placed));
  sim::SetSize(driver, {.spec = 3, .in_force = 3});
  driver.pool = scene.workloads["base"].attempt + "-elsewhere";
  scene.AddAdmitted(1, 2).pod_sets.front().name = "driver";
  scene.Evict("1");
  api::Workload& for_resize = scene.AddAdmitted(1);
  for_resize.annotations.Edit()[names::kForPoolAnnotation] = driver.pool.str();
  for_resize.pod_sets.front().name = "driver";
  for_resize.pod_sets.front().sized =
      api::Share({.containers = {{.name = "resize", .requests = {{api::kCpu, 1000}}}}});
  EXPECT_THAT(scene.Reconcile(), ElementsAre("resize driver"));
}

TEST(Slices, GrowByASuccessorWithTheTotalAndShrinkInPlace) {
  Scene scene;
  scene.workloads["base"].annotations.Edit().insert(
      {{names::kSliceNameAnnotation, "base"}, {names::kBaseExecutorsAnnotation, "1"}});
  scene.AddRunning();
  scene.AddGated();
  scene.AddGated();
  EXPECT_THAT(scene.Reconcile(), ElementsAre("create 3x1"));
  EXPECT_EQ(scene.Written().Annotation(names::kSliceReplacesAnnotation), "team/base");
  EXPECT_THAT(scene.Written().meta.name, HasSubstr("-e3-"));

  scene.pods.erase("e2");
  scene.pods.erase("e3");
  api::PodSet& executors = *scene.workloads["base"].Find(api::Role::kExecutor);
  executors.count = executors.assignment->count = 3;
  scene.Reconcile();
  EXPECT_THAT(scene.After(5s), ElementsAre("edit base"));
  EXPECT_EQ(scene.Written().Find(api::Role::kExecutor)->count, 1);
}

}  // namespace
}  // namespace ledger_test
