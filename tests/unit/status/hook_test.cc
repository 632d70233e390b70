#include <gtest/gtest.h>

#include "webhook/status_hook.h"
#include "world.h"

namespace status_test {
namespace {

std::string Carry(const std::string& before, const std::string& after,
                  const api::Settings& settings) {
  const auto old_object = Parse(before);
  const auto object = Parse(
      ApplyMergePatch(after, R"({"apiVersion":"spark.apache.org/v1","kind":"SparkApplication"})"));
  const auto verdict =
      webhook::MutateStatus({.object = object.Root(), .old_object = old_object.Root()}, settings);
  EXPECT_EQ(verdict.refusal, "");
  return ApplyJsonPatch(after, verdict.patch.ToJson());
}

TEST(MutateStatus, KeepsTheFieldsWithinAnAttempt) {
  const std::string bare = R"({"status":{"currentState":{"currentStateSummary":"DriverReady"}}})";
  const std::string fields = R"({"status":{"activeExecutors":2,"readyExecutors":0,
      "maxExecutorId":5,"executorState":{"a/b~":"RUNNING"}}})";
  const std::string full = ApplyMergePatch(bare, fields);
  const std::string next = R"({"status":{"currentAttemptSummary":{"attemptInfo":{"id":1}}}})";
  const std::string suspended =
      R"({"status":{"currentState":{"currentStateSummary":"Suspended"}}})";
  const std::string owned = R"({"metadata":{"managedFields":[
      {"manager":"fabric8","fieldsV1":{"f:status":{"f:readyExecutors":{}}}}]}})";
  const auto with = ApplyMergePatch;
  const struct {
    std::string_view name;
    std::string before;
    std::string written;
    std::string want;
    api::Settings settings{.executor_state = true};
  } cases[] = {
      {"a whole-status write keeps all four", full, bare, full},
      {"what we cleared stays cleared", bare, bare, bare},
      {"a new attempt gets nothing", full, with(bare, next), with(bare, next)},
      {"not even from a writer that read them", full, with(full, next), with(bare, next)},
      {"suspension drops them", full, with(full, suspended), suspended},
      {"a status without currentState gets nothing", full, "{}", "{}"},
      {"the operator's own clear stands", with(full, owned), bare, bare},
      {"so do its own values", full, with(with(full, next), owned), with(with(full, next), owned)},
      {"what is turned off is not carried",
       full,
       bare,
       with(bare, R"({"status":{"maxExecutorId":5}})"),
       {.executor_counts = false}},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    const std::string stored = Carry(c.before, c.written, c.settings);
    EXPECT_EQ(stored, Sorted(c.want));
    EXPECT_EQ(Carry(c.before, stored, c.settings), stored);
  }
}

}  // namespace
}  // namespace status_test
