// The steps of an eviction, against each thing that Kubeflow's operator or a user can do meanwhile.
#include "jobs/kubeflow/integration.h"
#include "jobs/marks.h"
#include "jobs/registry.h"
#include "tests/unit/hooks/reviews.h"
#include "webhook/job_mutation.h"
#include "webhook/status_hook.h"

namespace hooks_test {
namespace {

using api::JobEdit;

json Application(const char* state) {
  json job = json::parse(R"({"apiVersion":"sparkoperator.k8s.io/v1beta2","kind":"SparkApplication",
    "metadata":{"name":"etl","labels":{"kueue.x-k8s.io/queue-name":"batch"}},
    "spec":{"image":"spark","sparkVersion":"4.1.2","dynamicAllocation":{"enabled":true}},
    "status":{"submissionID":"one","executionAttempts":3,"submissionAttempts":4}})");
  job["status"]["applicationState"]["state"] = state;
  return job;
}

api::Job Decoded(const json& job) {
  return jobs::DecodeJob(api::JsonDocument::Parse(job.dump())->Root(), kubeflow::kKind);
}

json Edited(json job, JobEdit edit) {
  job.merge_patch(json::parse(jobs::Of(kubeflow::kKind).Edit(Decoded(job), edit, "attempt")));
  return job;
}

json In(json job, const char* state) {
  job["status"]["applicationState"]["state"] = state;
  return job;
}

std::string Step(const json& job) {
  const api::Job decoded = Decoded(job);
  if (decoded.submitting) return "wait";
  if (decoded.edits.evicted.empty()) return "done";
  if (!decoded.edits.restart_lent) return "suspend";
  return decoded.edits.restart_taken ? "end" : "wait";
}

TEST(KubeflowEviction, SuspendsAndResumesOnlyOnceTheOperatorHasSeenIt) {
  const json held = Edited(Application("RUNNING"), JobEdit::kHoldEnd);
  EXPECT_EQ(held["metadata"]["annotations"]["spark-kueue/evicted-attempt"], "one/attempt");
  EXPECT_EQ(Step(held), "suspend");
  const json suspended = Edited(held, JobEdit::kLendRestart);
  EXPECT_EQ(Step(suspended), "wait");
  EXPECT_EQ(Step(In(suspended, "SUSPENDING")), "wait");
  EXPECT_EQ(Step(In(suspended, "SUSPENDED")), "end");
  const json resumed = Edited(In(suspended, "SUSPENDED"), JobEdit::kEndEviction);
  EXPECT_EQ(Step(resumed), "done");
  EXPECT_EQ(resumed["spec"]["suspend"], false);
}

TEST(KubeflowEviction, GivesWayToTheUser) {
  json held = Edited(Application("RUNNING"), JobEdit::kHoldEnd);
  EXPECT_EQ(Step(In(held, "INVALIDATING")), "end");
  for (const char* state : {"", "PENDING_RERUN", "RESUMING", "SUBMISSION_FAILED"})
    EXPECT_EQ(Step(In(held, state)), "wait") << state;
  json rerun = held;
  rerun["status"]["submissionID"] = "two";
  EXPECT_EQ(Step(rerun), "end");

  held["spec"]["suspend"] = true;
  EXPECT_EQ(Step(held), "end");
  EXPECT_EQ(Edited(held, JobEdit::kEndEviction)["spec"]["suspend"], true);
}

TEST(KubeflowEviction, SuspendsAgainIfThatIsUndoneButNotForEver) {
  json job = Edited(Application("RUNNING"), JobEdit::kHoldEnd);
  int suspensions = 0;
  for (; Step(job) == "suspend" && suspensions < 100; ++suspensions) {
    job = Edited(job, JobEdit::kLendRestart);
    job["spec"].erase("suspend");
  }
  EXPECT_EQ(suspensions, 5);
}

TEST(KubeflowEviction, OnlyOurSuspensionIsRefunded) {
  const auto counts = [](const json& before) {
    const auto hook = [](const webhook::Review& review) {
      return webhook::MutateStatus(review, {});
    };
    const json status = Review(hook, {In(before, "SUSPENDED"), before}).object["status"];
    return std::pair<int, int>(status["executionAttempts"], status["submissionAttempts"]);
  };
  const json ours =
      Edited(Edited(Application("RUNNING"), JobEdit::kHoldEnd), JobEdit::kLendRestart);
  EXPECT_EQ(counts(In(ours, "SUSPENDING")), std::pair(2, 3));
  EXPECT_EQ(counts(In(ours, "SUSPENDED")), std::pair(3, 4));
  EXPECT_EQ(counts(Application("SUSPENDING")), std::pair(3, 4));
}

TEST(KubeflowMarks, AnUninstallEditsNoSpecButOurSuspension) {
  const auto hook = [](const webhook::Review& review) { return webhook::MarkJob(review, {}); };
  const json marked = Review(hook, {.object = Application("RUNNING")}).object;
  EXPECT_EQ(marked["spec"]["sparkConf"]["spark.kubernetes.allocation.maxPendingPods"], "200");
  const auto patch = [](const json& job) {
    return jobs::UninstallPatch(jobs::Of(kubeflow::kKind),
                                api::JsonDocument::Parse(job.dump())->Root());
  };
  EXPECT_FALSE(json::parse(patch(marked)).contains("spec"));
  EXPECT_TRUE(json::parse(patch(marked))["metadata"]["labels"].contains("spark-kueue/queued"));
  EXPECT_EQ(
      json::parse(patch(Edited(Edited(marked, JobEdit::kHoldEnd), JobEdit::kLendRestart)))["spec"],
      json({{"suspend", false}}));
  EXPECT_EQ(patch(In(marked, "RESUMING")), "");
}

}  // namespace
}  // namespace hooks_test
