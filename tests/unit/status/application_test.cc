#include <fmt/format.h>
#include <gtest/gtest.h>

#include "world.h"

namespace status_test {
namespace {

using status::Stage;

status::Application Decode(std::string json) {
  return status::DecodeApplication(Parse(std::move(json)).Root());
}

TEST(AppId, IsHashedPast46Characters) {
  const std::string name(44, 'n');
  EXPECT_EQ(status::AppId("team-a", name, 9), name + "-9");
  // Worked out with Python's hashlib and integers.
  EXPECT_EQ(status::AppId("team-a", name, 10), "nnnnnnnnn-4m63hqqzbfa21le989w3nns6jsot40bt2a1c");
}

TEST(DecodeApplication, TheIdFollowsTheAttemptUnlessTheUserChoseOne) {
  const std::string third = R"({"metadata":{"name":"etl"},
      "status":{"currentAttemptSummary":{"attemptInfo":{"id":2}}}})";
  EXPECT_EQ(Decode(third).app_id, "etl-2");
  const auto own = Decode(ApplyMergePatch(third, R"({"spec":{"sparkConf":{"spark.app.id":"x"}}})"));
  EXPECT_EQ(own.app_id, "x");
  EXPECT_TRUE(own.id_repeats);
}

TEST(DecodeApplication, ReadsDynamicAllocationAsSparkDoes) {
  for (const auto& [text, want] :
       {std::pair{"true", true}, {" TRUE ", true}, {"false", false}, {"", false}}) {
    const auto json = fmt::format(
        R"({{"spec":{{"sparkConf":{{"spark.dynamicAllocation.enabled":"{}"}}}}}})", text);
    EXPECT_EQ(Decode(json).dynamic_allocation, want) << text;
  }
}

TEST(DecodeApplication, FindsTheStage) {
  EXPECT_EQ(Decode(R"({"status":{}})").stage, Stage::kNoStatus);
  for (const auto& [state, want] : {std::pair{"DriverRequested", Stage::kActive},
                                    {"ScheduledToRestart", Stage::kRestarting},
                                    {"Suspended", Stage::kSuspended},
                                    {"DriverEvicted", Stage::kFailed},
                                    {"ResourceReleased", Stage::kSucceeded},
                                    {"TerminatedWithoutReleaseResources", Stage::kSucceeded}}) {
    const auto json = fmt::format(R"({{"status":{{"currentState":{{"currentStateSummary":"{}"}},
        "stateTransitionHistory":{{"10":{{"currentStateSummary":"Succeeded"}},
                                   "9":{{"currentStateSummary":"Failed"}}}}}}}})",
                                  state);
    EXPECT_EQ(Decode(json).stage, want) << state;
  }
}

TEST(DecodeApplication, KnowsWhoWritesTheFields) {
  for (const auto& [manager, field, want] : {std::tuple{"spark-kueue", "activeExecutors", false},
                                             {"kubectl-edit", "activeExecutors", false},
                                             {"fabric8", "currentState", false},
                                             {"fabric8", "maxExecutorId", true}}) {
    const auto json = fmt::format(R"({{"metadata":{{"managedFields":[
        {{"manager":"{}","fieldsV1":{{"f:status":{{"f:{}":{{}}}}}}}}]}}}})",
                                  manager, field);
    EXPECT_EQ(Decode(json).operator_writes_fields, want) << manager << " " << field;
  }
}

}  // namespace
}  // namespace status_test
