#include <gmock/gmock.h>

#include <deque>

#include "jobs/registry.h"
#include "quota/share/shares.h"
#include "tests/simulation/objects.h"

namespace ledger_test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

// One queue of 48 CPUs, and jobs whose bases take 2.
class Sharing : public testing::Test {
 protected:
  Sharing() { Policy().within_queue = "LowerPriority"; }

  api::QueuePolicy& Policy() { return queue_config.cluster_queues[sim::kQueue]; }
  static api::JobKey Key(const std::string& job) {
    return {.kind = jobs::Kinds().front(), .ns = sim::kNamespace, .name = job};
  }

  api::Workload& Add(const std::string& job, api::WorkloadRole role, int count) {
    const std::string name = job + "-" + std::to_string(workloads.size());
    return workloads.emplace_back(api::Workload{
        .meta = {.ns = sim::kNamespace, .name = name, .uid = name},
        .role = role,
        .job = Key(job),
        .queue = sim::kQueue,
        .priority = {.value = role == api::WorkloadRole::kBase ? 0 : settings.increment_priority},
        .pod_sets = {{.name = "executor", .count = count, .sized = sim::Shape(1)}}});
  }

  api::Workload& Admit(api::Workload& workload) const {
    sim::Reserve(workload, "a", now);
    workload.Set("Admitted", true, "Admitted", "", now);
    return workload;
  }

  // Returns its increment, or its base if it has none.
  api::Workload& AddJob(const std::string& job, int held, int waiting, int priority = 0) {
    demands[Key(job)] = {.priority = priority, .held = held, .waiting = {{sim::Shape(1), waiting}}};
    api::Workload& base = Admit(Add(job, api::WorkloadRole::kBase, 2));
    return held == 0 ? base : Admit(Add(job, api::WorkloadRole::kIncrement, held));
  }

  void Preempt(api::Workload& victim, const api::Workload& preemptor) const {
    victim.Set("Evicted", true, "Preempted", "", now);
    victim.preemptor = preemptor.meta.uid;
  }

  const quota::Shares& Share() {
    std::vector<quota::WorkloadPtr> all;
    all.reserve(workloads.size());
    for (const api::Workload& each : workloads)
      all.push_back(std::make_shared<api::Workload>(each));
    outcome = quota::Share(queue_config, settings, all, demands, outcome.waiters, now);
    return outcome.shares;
  }
  quota::JobShare Of(const std::string& job) { return Share().jobs.at(Key(job)); }

  api::QueueConfig queue_config = sim::MakeQueueConfig({{"a", 48}});
  api::Settings settings;
  api::Time now = sim::kStart;
  std::deque<api::Workload> workloads;
  quota::Demands demands;
  quota::SharingOutcome outcome;
};

TEST_F(Sharing, JobsThatAllFitAreLeftAlone) {
  AddJob("first", 10, 5);
  AddJob("second", 10, 5);
  const quota::Shares& shares = Share();
  EXPECT_EQ(shares, quota::Shares{.unwanted = shares.unwanted});
}

TEST_F(Sharing, RoomIsUnwantedOnlyBeyondAllThatWaits) {
  const auto unwanted = [this] {
    return Share().unwanted.at(sim::kQueue).at("a")[api::kCpu] / 1000;
  };
  AddJob("first", 10, 5);
  EXPECT_EQ(unwanted(), 31);
  Add("second", api::WorkloadRole::kBase, 40);
  EXPECT_EQ(unwanted(), -9);
}

TEST_F(Sharing, NoRoomIsUnwantedWhereARequestForItCouldEvictABorrower) {
  Policy().cohort = "all";
  queue_config.cluster_queues["other"] = Policy();
  Admit(Add("borrower", api::WorkloadRole::kBase, 50)).cluster_queue = "other";
  EXPECT_EQ(Share().unwanted.at(sim::kQueue).at("a")[api::kCpu], 46'000);
  Policy().reclaim_within_cohort = "Any";
  EXPECT_EQ(Share().unwanted.at(sim::kQueue).at("a")[api::kCpu], 0);
}

TEST_F(Sharing, APreemptorThatCountsOnAnothersVictimKeepsTheFreeRoomToo) {
  Policy().cohort = "all";
  AddJob("slow", 40, 0).Set("Evicted", true, "Preempted", "", now);
  AddJob("eager", 0, 2);
  Add("new", api::WorkloadRole::kBase, 8).awaits_victims = true;
  EXPECT_TRUE(Of("eager").in_the_way);
}

TEST_F(Sharing, AnIncrementThatGoesWholeIsNeverPartlyBorrowed) {
  Policy().cohort = "all";
  queue_config.cluster_queues["other"] = Policy();
  AddJob("first", 43, 9);
  EXPECT_THAT(Share().jobs, IsEmpty());
  workloads.front().checks = {{.name = "provision"}};
  EXPECT_EQ(Of("first").at_once, 3);
}

TEST_F(Sharing, WhileAVictimStopsNobodyTakesTheRoomThatItsPreemptorCountsOn) {
  api::Workload& victim = AddJob("slow", 40, 3);
  AddJob("eager", 0, 2);
  Preempt(victim, Add("new", api::WorkloadRole::kBase, 8));
  EXPECT_TRUE(Of("eager").in_the_way);
  EXPECT_TRUE(Of("slow").in_the_way);

  Admit(workloads.back());
  EXPECT_FALSE(Of("eager").in_the_way);
  EXPECT_FALSE(Of("slow").in_the_way);
}

TEST_F(Sharing, AFairShareIsClaimedAfterTheDelayAndAfterTheSurplusHasFallen) {
  api::Workload& held = AddJob("first", 42, 9);
  AddJob("second", 0, 50);
  AddJob("small", 0, 4);
  EXPECT_EQ(Of("first").limit, 19);
  EXPECT_EQ(Of("second").limit, 19);
  EXPECT_EQ(Of("small").limit, 4);
  EXPECT_THAT(Of("first").surplus, IsEmpty());
  EXPECT_EQ(outcome.wake, now + 10s);

  now += 10s;
  EXPECT_THAT(Of("first").surplus, ElementsAre(held.meta.uid));
  EXPECT_GT(Of("second").asking_rank, quota::rank::kSurplus);
  held.priority.value = quota::PriorityAt(quota::rank::kSurplus, settings);
  EXPECT_LT(Of("second").asking_rank, quota::rank::kSurplus);
}

TEST_F(Sharing, PriorityNeedsNoDelay) {
  const api::Workload& held = AddJob("backfill", 44, 0);
  AddJob("urgent", 0, 59, 100);
  EXPECT_EQ(Of("urgent").limit, 44);
  EXPECT_THAT(Of("backfill").surplus, ElementsAre(held.meta.uid));
}

TEST_F(Sharing, UnderNeverAJobAboveItsShareOnlyLosesTheRoomThatItLeaves) {
  Policy().within_queue = "Never";
  AddJob("first", 44, 9);
  AddJob("second", 0, 50);
  Share();
  now += 1h;
  EXPECT_TRUE(Of("first").above);
  EXPECT_EQ(Of("first").beyond, 0);
  EXPECT_THAT(Of("first").surplus, IsEmpty());
}

TEST_F(Sharing, AJobThatLeavesRoomUntakenIsPassedOverUnlessKueueIsMakingMore) {
  AddJob("first", 40, 9);
  AddJob("second", 0, 50);
  api::Workload& request = Add("second", api::WorkloadRole::kIncrement, 10);
  request.awaits_victims = true;
  Share();
  now += 30s;
  EXPECT_TRUE(Of("first").above);

  request.awaits_victims = false;
  Share();
  now += 10s;
  EXPECT_FALSE(Of("first").above);
  EXPECT_EQ(Of("first").limit, 44);
}

TEST_F(Sharing, AVictimGivesWhatItsPreemptorLacksAndNothingOnceThatIsGone) {
  api::Workload& victim = AddJob("etl", 45, 0);
  api::Workload& newcomer = Add("newcomer", api::WorkloadRole::kBase, 4);
  Preempt(victim, newcomer);
  EXPECT_EQ(Share().yields.at(victim.meta.uid).keep, 42);
  newcomer.active = false;
  EXPECT_EQ(Share().yields.at(victim.meta.uid).keep, 45);
  victim.checks = {{.name = "check"}};
  EXPECT_TRUE(Share().yields.at(victim.meta.uid).whole);
}

TEST_F(Sharing, AJobGivesNothingToItsOwnRequest) {
  api::Workload& victim = AddJob("etl", 46, 9);
  api::Workload& request = Add("etl", api::WorkloadRole::kIncrement, 9);
  request.priority.value += 1;
  Preempt(victim, request);
  EXPECT_EQ(Share().yields.at(victim.meta.uid).keep, 46);
}

TEST_F(Sharing, AnEqualJobsRequestTakesNothingWithinAShareWhateverTheRanksSay) {
  api::Workload& victim = AddJob("first", 22, 0);
  AddJob("second", 22, 9);
  api::Workload& request = Add("second", api::WorkloadRole::kIncrement, 9);
  Preempt(victim, request);
  for (const int above : {-1, 0, 1}) {
    request.priority.value = victim.priority.value + above;
    EXPECT_EQ(Share().yields.at(victim.meta.uid).keep, 22) << above;
  }
}

TEST_F(Sharing, ExecutorsGoInThePlaceOfABaseWhereThatFreesEnough) {
  api::Workload& base = Admit(Add("heavy", api::WorkloadRole::kBase, 42));
  api::Workload& increment = AddJob("light", 4, 0);
  api::Workload& urgent = Add("urgent", api::WorkloadRole::kBase, 3);
  Preempt(base, urgent);
  EXPECT_TRUE(Share().yields.at(base.meta.uid).waits);
  EXPECT_EQ(Share().yields.at(increment.meta.uid).keep, 1);
  increment.meta.terminating = true;
  EXPECT_TRUE(Share().yields.at(base.meta.uid).waits) << "room that is on its way counts";
  urgent.pod_sets.front().count = 5;
  EXPECT_TRUE(Share().yields.at(base.meta.uid).whole);
}

TEST_F(Sharing, AnEvictionThatKueueAnnouncesAndDoesNotMakeIsOursToMake) {
  api::Workload& kept = AddJob("etl", 46, 0);
  Add("newcomer", api::WorkloadRole::kBase, 4).awaits_victims = true;
  EXPECT_THAT(Share().yields, IsEmpty());
  kept.Set("Evicted", false, "QuotaKept", "", now);
  EXPECT_TRUE(Share().yields.at(kept.meta.uid).missed);
  Policy().within_queue = "Never";
  EXPECT_THAT(Share().yields, IsEmpty());
}

// Two queues in a cohort. A job's base takes 2 CPUs, whatever the size of its executors.
class Teams : public Sharing {
 protected:
  static constexpr char kOther[] = "other";

  void MakeQueues(int cpus, const std::string& reclaim,
                  const std::string& within = "LowerPriority") {
    queue_config = sim::MakeQueueConfig({{"a", cpus}});
    Policy().cohort = "all";
    Policy().within_queue = within;
    Policy().reclaim_within_cohort = reclaim;
    queue_config.cluster_queues[kOther] = Policy();
    queue_config.local_queues[std::string(sim::kNamespace) + "/other"] = {.cluster_queue = kOther};
  }

  api::Workload& AddTo(const std::string& queue, const std::string& job, api::WorkloadRole role,
                       int count, int cpus = 1) {
    api::Workload& workload = Add(job, role, count);
    workload.queue = queue;
    workload.pod_sets.front().sized = sim::Shape(cpus);
    return workload;
  }

  struct Job {
    std::string queue = sim::kQueue;
    int cpus = 1;
    int held = 0;
    int waiting = 0;
    int priority = 0;
  };
  // Returns its increment, or its base if it has none.
  api::Workload& Start(const std::string& name, const Job& job) {
    demands[Key(name)] = {.priority = job.priority,
                          .held = job.held,
                          .waiting = {{sim::Shape(job.cpus), job.waiting}}};
    api::Workload& base = Admit(AddTo(job.queue, name, api::WorkloadRole::kBase, 2));
    if (job.held == 0) return base;
    return Admit(AddTo(job.queue, name, api::WorkloadRole::kIncrement, job.held, job.cpus));
  }
};

TEST_F(Teams, AQueueDoesNotCountOnBorrowingRoomThatAnotherHolds) {
  MakeQueues(12, "LowerPriority");
  const api::Workload& small = Start("small", {.held = 7});
  Start("large", {.cpus = 2, .waiting = 1, .priority = 100});
  Start("borrower", {.queue = kOther, .cpus = 11, .held = 1});
  EXPECT_THAT(Of("small").surplus, ElementsAre(small.meta.uid));
}

TEST_F(Teams, AJobTakesFromItsOwnQueueAndFromABorrowerAtOnce) {
  MakeQueues(9, "LowerPriority");
  const api::Workload& own = Start("small", {.held = 4});
  Start("large", {.cpus = 2, .waiting = 1, .priority = 100});
  const api::Workload& borrowed = Start("borrower", {.queue = kOther, .held = 8});
  EXPECT_THAT(Of("small").surplus, ElementsAre(own.meta.uid));
  EXPECT_THAT(Of("borrower").surplus, ElementsAre(borrowed.meta.uid));
}

TEST_F(Teams, UnderNeverAJobReclaimsThoughItsOwnQueueOwesItMore) {
  MakeQueues(14, "LowerPriority", "Never");
  Start("large", {.cpus = 3, .held = 3});
  Start("small", {.waiting = 2});
  const api::Workload& borrowed = Start("borrower", {.queue = kOther, .held = 13});
  EXPECT_THAT(Of("borrower").surplus, ElementsAre(borrowed.meta.uid));
}

TEST_F(Teams, AnotherQueueGivesARequestOnlyWhatItBorrows) {
  MakeQueues(10, "Any");
  Start("owner", {.held = 7});
  api::Workload& victim = Start("borrower", {.queue = kOther, .held = 9});
  Preempt(victim, AddTo(sim::kQueue, "owner", api::WorkloadRole::kIncrement, 4));
  EXPECT_EQ(Share().yields.at(victim.meta.uid).keep, 8);
}

TEST_F(Teams, ABaseIsNotSparedOutOfAnotherQueuesQuota) {
  MakeQueues(5, "Any");
  api::Workload& base = Admit(AddTo(sim::kQueue, "low", api::WorkloadRole::kBase, 3));
  api::Workload& increment = Start("borrower", {.queue = kOther, .held = 5});
  const api::Workload& urgent = AddTo(sim::kQueue, "urgent", api::WorkloadRole::kBase, 4);
  Preempt(base, urgent);
  Preempt(increment, urgent);
  EXPECT_TRUE(Share().yields.at(base.meta.uid).whole);
  EXPECT_EQ(Share().yields.at(increment.meta.uid).keep, 4);
}

TEST_F(Teams, ExecutorsEvictNoBaseWhileAJobOfTheirQueueWouldBorrowItsRoom) {
  MakeQueues(4, "Any");
  Start("etl", {.held = 1, .waiting = 5});
  Start("first", {.queue = kOther});
  api::Workload& borrower = Admit(AddTo(kOther, "second", api::WorkloadRole::kBase, 3));
  EXPECT_THAT(Share().jobs, IsEmpty());
  api::Workload& waiting = AddTo(sim::kQueue, "waiting", api::WorkloadRole::kBase, 3);
  EXPECT_EQ(Of("etl").limit, 1);
  EXPECT_EQ(Of("etl").beyond, 0);

  borrower = {.meta = borrower.meta, .role = borrower.role, .queue = kOther};
  borrower.pod_sets = waiting.pod_sets;
  borrower.priority.value = 100;
  EXPECT_EQ(Of("etl").limit, 1) << "the borrower is about to be admitted";

  waiting.Set("Evicted", true, "Preempted", "", now);
  waiting.Set("Finished", true, "Failed", "", now);
  EXPECT_EQ(Of("etl").limit, 1) << "its next attempt is about to wait";
  now += 1min;
  EXPECT_THAT(Share().jobs, IsEmpty());
}

TEST(DecodeWorkload, FindsThePreemptorInKueuesMessage) {
  const auto document = api::JsonDocument::Parse(R"json({"status":{"conditions":[{"type":"Evicted",
      "status":"True","reason":"Preempted","message":
      "Preempted to accommodate a workload (UID: 2ce6-6c, JobUID: c996) due to prioritization"}]}})json");
  EXPECT_EQ(jobs::DecodeWorkload(document.value().Root()).preemptor, "2ce6-6c");
}

}  // namespace
}  // namespace ledger_test
