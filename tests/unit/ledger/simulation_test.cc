#include <gmock/gmock.h>

#include "tests/simulation/history.h"

namespace sim {
namespace {

using testing::HasSubstr;

std::string FirstFailure(int histories, const ReconcileFunction& reconcile) {
  for (int seed = 0; seed < histories; ++seed) {
    if (auto failure = RunHistory(static_cast<std::uint64_t>(seed), reconcile)) return *failure;
  }
  return {};
}

// The real ledger, with `plant` let loose on each outcome.
ReconcileFunction With(void (*plant)(const quota::Snapshot&, quota::Outcome&)) {
  return [plant](const quota::Snapshot& snapshot, quota::Memory memory, api::Time now) {
    quota::Outcome outcome = quota::Reconcile(snapshot, std::move(memory), now);
    plant(snapshot, outcome);
    return outcome;
  };
}

TEST(Simulation, KeepsEveryPromise) { EXPECT_EQ(FirstFailure(3000, quota::Reconcile), ""); }

TEST(Simulation, RareHistoriesInWhichJobsCouldEvictEachOtherComeToRest) {
  for (const std::uint64_t seed : {72512U, 227752U, 435310U, 441523U, 575746U, 671285U, 856372U})
    EXPECT_EQ(RunHistory(seed), std::nullopt) << seed;
}

TEST(Simulation, CatchesAnEarlyRelease) {
  const auto release_all = [](const quota::Snapshot& snapshot, quota::Outcome& outcome) {
    for (const quota::PodPtr& pod : snapshot.pods) {
      if (pod->gated && pod->role == api::Role::kExecutor) {
        outcome.actions.push_back({.change = quota::ReleasePod{.pod = pod}});
      }
    }
  };
  EXPECT_THAT(FirstFailure(100, With(release_all)), HasSubstr(": over quota"));
}

TEST(Simulation, CatchesQuotaFreedBeforeItsPodsAreGone) {
  const auto free_at_once = [](const quota::Snapshot& snapshot, quota::Outcome& outcome) {
    for (const quota::WorkloadPtr& workload : snapshot.workloads) {
      if (workload->role != api::WorkloadRole::kIncrement || !workload->Leaving()) continue;
      outcome.actions.push_back({.change = workload->meta.terminating
                                               ? quota::Change(quota::DropFinalizer{workload})
                                               : quota::DeleteWorkload{workload}});
    }
  };
  EXPECT_THAT(FirstFailure(500, With(free_at_once)), HasSubstr(": over quota"));
}

TEST(Simulation, CatchesAForgottenIncrement) {
  const auto forget = [](const quota::Snapshot&, quota::Outcome& outcome) {
    std::erase_if(outcome.actions, [](const quota::Action& action) {
      return action.event && action.event->reason == "QuotaReturned";
    });
  };
  EXPECT_THAT(FirstFailure(100, With(forget)), HasSubstr(": leak"));
}

}  // namespace
}  // namespace sim
