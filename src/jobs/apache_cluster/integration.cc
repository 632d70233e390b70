#include "jobs/apache_cluster/integration.h"

#include "jobs/apache/crd_schema.h"
#include "jobs/apache_cluster/plan.h"

namespace apache_cluster {
namespace {

class Cluster final : public jobs::OperatorIntegration {
 public:
  [[nodiscard]] const api::JobKind& Kind() const override { return kKind; }
  [[nodiscard]] const spark::Schema& Schema() const override { return apache::ClusterSchema(); }

  [[nodiscard]] jobs::EditWarnings WarningsOfEdits() const override {
    return {
        .newly_queued =
            "StatefulSets that already exist stay outside the queue; create the cluster again to "
            "queue it",
        .pods_changed = "the operator does not pass edits on to StatefulSets that already exist"};
  }

  [[nodiscard]] api::Job Decode(api::Json object) const override {
    api::Job job = apache::DecodeState(object);
    job.terminated = job.terminated || apache::StateOf(object) == "Failed";
    return job;
  }

  quota::ExplainedPlan Plan(api::Json object, const quota::PlanOptions& options,
                            spark::Findings& findings) const override {
    return PlanCluster(object, options, findings);
  }

  [[nodiscard]] jobs::PodMetadata PodLabels(api::Role role) const override {
    return {.path = {"spec", SpecOf(role), "statefulSetSpec", "template", "metadata", "labels"}};
  }

  [[nodiscard]] jobs::PodMetadata PodAnnotations(api::Role role) const override {
    return {
        .path = {"spec", SpecOf(role), "statefulSetSpec", "template", "metadata", "annotations"}};
  }

  // A cluster has no attempts to restart or to time out.
  [[nodiscard]] std::string Edit(const api::Job& job, api::JobEdit edit,
                                 std::string_view attempt) const override {
    return apache::SetSuspend(job, edit == api::JobEdit::kSuspend, attempt);
  }
};

}  // namespace

const jobs::OperatorIntegration& GetIntegration() {
  static const Cluster kIntegration;
  return kIntegration;
}

}  // namespace apache_cluster
