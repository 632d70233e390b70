#include <fmt/format.h>
#include <gmock/gmock.h>

#include <limits>

#include "world.h"

namespace status_test {
namespace {

using namespace std::chrono_literals;
using enum api::Phase;
using State = status::ExecutorState;
using status::Stage;

api::Pod Driver(std::string uid, std::chrono::seconds created = 0s) {
  api::Pod pod = Executor(0);
  pod.meta = {.name = "etl-driver", .uid = std::move(uid), .created = api::Time(created)};
  pod.role = api::Role::kDriver;
  pod.owner_uid = "app";
  return pod;
}

template <typename Change>
api::Pod With(api::Pod pod, Change change) {
  change(pod);
  return pod;
}

api::Pod Terminating(const api::Pod& pod) {
  return With(pod, [](auto& p) { p.meta.terminating = true; });
}

api::Pod OwnedBy(const char* uid, const api::Pod& pod) {
  return With(pod, [=](auto& p) { p.owner_uid = uid; });
}

std::string Counts(const status::Fields& fields) {
  const auto show = [](auto number) { return number ? std::to_string(*number) : "-"; };
  return fmt::format("active {} ready {} max {}", show(fields.active), show(fields.ready),
                     show(fields.max_id));
}

constexpr std::string_view kUnset = "active - ready - max -";

class Tally : public testing::Test {
 protected:
  status::Fields See(const std::vector<api::Pod>& pods,
                     const std::vector<api::Pod>& departed = {}) {
    status::Observation seen{.meta = meta, .application = application};
    for (const auto& pod : pods) seen.pods.push_back(std::make_shared<api::Pod>(pod));
    for (const auto& pod : departed) seen.departed.push_back(std::make_shared<api::Pod>(pod));
    return application.recorded = status::Tally(seen, settings, memory);
  }

  // By the number that ends each name.
  std::map<int, State> States(const std::vector<api::Pod>& pods,
                              const std::vector<api::Pod>& departed = {}) {
    std::map<int, State> states;
    if (const auto fields = See(pods, departed); fields.states) {
      for (const auto& [name, state] : *fields.states) {
        states[std::stoi(name.substr(name.rfind('-') + 1))] = state;
      }
    }
    return states;
  }

  void Forget() {
    memory = {};
    application.recorded = {};
  }

  api::Meta meta{.uid = "app"};
  status::Application application{
      .app_id = "etl-0", .stage = Stage::kActive, .dynamic_allocation = true};
  api::Settings settings{.executor_state = true};
  status::Memory memory;
};

using Expected = std::map<int, State>;

TEST_F(Tally, CountsThePodsOfTheCurrentAttempt) {
  const struct {
    std::string_view name;
    std::vector<api::Pod> pods;
    std::string_view want;
  } cases[] = {
      {"unset without an executor", {Driver("driver")}, kUnset},
      {"pending is active", {Executor(1, kPending)}, "active 1 ready 0 max 1"},
      {"running and ready is both", {Executor(1), Executor(3)}, "active 2 ready 2 max 3"},
      {"running is not yet ready",
       {With(Executor(1), [](auto& p) { p.ready = false; })},
       "active 1 ready 0 max 1"},
      {"being deleted is active only", {Terminating(Executor(1))}, "active 1 ready 0 max 1"},
      {"other phases are neither",
       {Executor(1, kSucceeded), Executor(2, kFailed), Executor(3, kUnknown)},
       "active 0 ready 0 max 3"},
      {"an id that is no number counts, but not as the highest",
       {Executor(2), With(Executor(9), [](auto& p) { p.number.reset(); })},
       "active 2 ready 2 max 2"},
      {"another app id does not count",
       {With(Executor(1), [](auto& p) { p.app_id = "etl-1"; })},
       kUnset},
      {"nor does another driver's executor",
       {Driver("driver"), Executor(1), OwnedBy("old", Executor(5))},
       "active 1 ready 1 max 1"},
      {"a Deployment's executor has no driver for an owner",
       {Driver("driver"), OwnedBy("", Executor(1))},
       "active 1 ready 1 max 1"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    Forget();
    EXPECT_EQ(Counts(See(c.pods)), c.want);
  }
}

TEST_F(Tally, StaticAllocationHasOnlyCounts) {
  application.dynamic_allocation = false;
  const auto fields = See({Executor(1)});
  EXPECT_EQ(Counts(fields), "active 1 ready 1 max -");
  EXPECT_FALSE(fields.states);
}

TEST_F(Tally, StatesAreOffByDefault) {
  settings = {};
  EXPECT_FALSE(See({Executor(1)}).states);
}

TEST_F(Tally, TheHighestIdOutlivesItsPodAndOurRestart) {
  See({Executor(1), Executor(8)});
  EXPECT_EQ(Counts(See({Executor(1)})), "active 1 ready 1 max 8");
  memory = {};
  EXPECT_EQ(Counts(See({})), "active 0 ready 0 max 8");
  EXPECT_EQ(States({}), (Expected{{1, State::kUnknown}, {8, State::kUnknown}}));
}

TEST_F(Tally, FieldsErasedInAnOutageComeFromThePodsThatRemain) {
  See({Executor(1), Executor(8)});
  Forget();
  EXPECT_EQ(Counts(See({Executor(1)})), "active 1 ready 1 max 1");
}

TEST_F(Tally, ANewAttemptStartsOver) {
  See({Driver("driver"), Executor(8)});
  application.attempt = 1;
  application.app_id = "etl-1";
  EXPECT_FALSE(See({Executor(8)}, {Executor(9)}).Any());
}

TEST_F(Tally, SuspensionStartsOver) {
  See({Driver("driver"), Executor(8)});
  application.stage = Stage::kSuspended;
  EXPECT_FALSE(See({Driver("driver"), Executor(8)}).Any());
  application.stage = Stage::kActive;
  EXPECT_FALSE(See({}, {Executor(8)}).Any());
}

TEST_F(Tally, AnIdThatRepeatsIsToldApartByTheDriver) {
  application.id_repeats = true;
  See({Driver("driver"), Executor(8)});
  application.attempt = 1;
  application.stage = Stage::kRestarting;
  EXPECT_EQ(Counts(See({Driver("driver"), Executor(8)})), kUnset);
  application.stage = Stage::kActive;
  EXPECT_EQ(Counts(See({Terminating(Driver("driver")), Executor(8)})), kUnset);
  EXPECT_EQ(Counts(See({Driver("next", 9s), Executor(8), OwnedBy("", Executor(7)),
                        OwnedBy("next", Executor(10))})),
            "active 1 ready 1 max 10");
}

TEST_F(Tally, ADriverSeenBeforeItsAttemptStillCounts) {
  application.id_repeats = true;
  See({Driver("driver"), Executor(8)});
  const std::vector pods{Driver("next", 1s), OwnedBy("next", Executor(1))};
  See(pods);
  application.attempt = 1;
  EXPECT_EQ(Counts(See(pods)), "active 1 ready 1 max 1");
}

TEST_F(Tally, AnApplicationMadeAgainUnderItsNameInheritsNothing) {
  meta = {.uid = "again", .created = api::Time(100s)};
  EXPECT_EQ(Counts(See({Driver("driver"), Executor(8)})), kUnset);
}

TEST_F(Tally, AStateFollowsThePhase) {
  EXPECT_EQ(States({Executor(1, kPending), Executor(2), Executor(3, kSucceeded),
                    Executor(4, kFailed), Executor(5, kUnknown)}),
            (Expected{{1, State::kPending},
                      {2, State::kRunning},
                      {3, State::kCompleted},
                      {4, State::kFailed},
                      {5, State::kUnknown}}));
}

TEST_F(Tally, AVanishedExecutorEndsAsItWasLastSeenOrWithTheApplication) {
  const struct {
    std::string_view name;
    api::Phase last_seen;
    Stage stage;
    State want;
  } cases[] = {
      {"succeeded as it went", kSucceeded, Stage::kActive, State::kCompleted},
      {"failed as it went", kFailed, Stage::kActive, State::kFailed},
      {"running, while the driver runs", kRunning, Stage::kActive, State::kUnknown},
      {"pending, while the driver runs", kPending, Stage::kActive, State::kUnknown},
      {"running, and the application succeeded", kRunning, Stage::kSucceeded, State::kCompleted},
      {"running, and the application failed", kRunning, Stage::kFailed, State::kFailed},
      {"its own end outranks the application's", kFailed, Stage::kSucceeded, State::kFailed},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    Forget();
    application.stage = Stage::kActive;
    See({Executor(1)});
    See({}, {Executor(1, c.last_seen)});
    application.stage = c.stage;
    EXPECT_EQ(States({}), (Expected{{1, c.want}}));
  }
}

TEST_F(Tally, PastTheCapTheOldestVanishedGoFirst) {
  settings.max_tracked_executors = 3;
  See({Executor(1), Executor(9), Executor(10)});
  const Expected want{{1, State::kRunning}, {10, State::kUnknown}, {11, State::kRunning}};
  const auto recorded = application.recorded;
  EXPECT_EQ(States({Executor(1), Executor(11)}), want);

  memory = {};
  application.recorded = recorded;
  EXPECT_EQ(States({Executor(1), Executor(11)}), want) << "after a restart";
}

TEST_F(Tally, KeptPodsThatEndedMakeRoomToo) {
  settings.max_tracked_executors = 1;
  EXPECT_EQ(States({Executor(1, kFailed), Executor(2)}), (Expected{{2, State::kRunning}}));
}

TEST_F(Tally, TheCapNeverAffectsTheCounts) {
  for (const int cap : {0, 1}) {
    settings.max_tracked_executors = cap;
    const auto fields = See({Executor(1), Executor(2), Executor(3)});
    EXPECT_EQ(Counts(fields), "active 3 ready 3 max 3");
    EXPECT_EQ(fields.states ? fields.states->size() : 0U, static_cast<std::size_t>(cap));
  }
}

TEST_F(Tally, NoCapOutgrowsWhatKubernetesStores) {
  settings.max_tracked_executors = std::numeric_limits<std::int32_t>::max();
  std::vector<api::Pod> pods;
  for (int id = 1; id <= 3000; ++id) {
    pods.push_back(Executor(id, kSucceeded));
    pods.back().meta.name.insert(0, 230, 'x');
  }
  const std::string patch = status::MergePatch({}, {.states = See(pods).states}).value();
  EXPECT_LE(patch.size(), status::kMaxStateBytes);
  EXPECT_GT(patch.size(), status::kMaxStateBytes * 9 / 10);
}

}  // namespace
}  // namespace status_test
