#include "jobs/registry.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "api/names.h"
#include "jobs/apache_application/integration.h"
#include "jobs/apache_cluster/integration.h"
#include "jobs/marks.h"

namespace jobs {
namespace {

const auto& All() {
  static const std::array kAll{&apache_application::GetIntegration(),
                               &apache_cluster::GetIntegration()};
  return kAll;
}

}  // namespace

api::JobKinds Kinds() {
  static const std::vector<const api::JobKind*> kKinds = [] {
    std::vector<const api::JobKind*> kinds;
    for (const Integration* each : All()) kinds.push_back(&each->Kind());
    return kinds;
  }();
  return kKinds;
}

const Integration& Of(const api::JobKind& kind) {
  return **std::ranges::find(All(), &kind, [](const Integration* each) { return &each->Kind(); });
}

api::Job DecodeJob(api::Json object, const api::JobKind& kind) {
  const api::Json metadata = object["metadata"];
  api::Job job = Of(kind).Decode(object);
  job.meta = api::DecodeMeta(object);
  job.kind = &kind;
  job.generation = metadata["generation"].Integer().value_or(0);
  job.labels = metadata["labels"].Strings();
  job.annotations = api::KueueAnnotations(object);
  job.queue = metadata["labels"][names::kQueueLabel].String();
  job.marked = IsMarked(Of(kind), object);
  return job;
}

std::string PodSelector() {
  std::vector<std::string_view> roles;
  for (const api::JobKind* kind : Kinds())
    roles.insert(roles.end(), {kind->driver, kind->executor});
  return fmt::format("{} in ({})", names::kRoleLabel, fmt::join(roles, ","));
}

quota::ExplainedPlan ExplainPlan(api::Json object, const api::JobKind& kind,
                                 const quota::PlanOptions& options) {
  spark::Findings findings(quota::ObjectName(object, kind));
  quota::ExplainedPlan explained = Of(kind).Plan(object, options, findings);
  quota::RefuseOverflow(explained, findings);
  explained.plan.warnings = findings.TakeWarnings();
  explained.plan.errors = findings.TakeErrors();
  return explained;
}

quota::Plan MakePlan(api::Json object, const api::JobKind& kind,
                     const quota::PlanOptions& options) {
  return ExplainPlan(object, kind, options).plan;
}

quota::PlanOptions OptionsAtSubmission(const api::Settings& settings) {
  return {.default_mode = quota::ParseMode(settings.default_mode),
          .operator_makes_workloads = settings.operator_makes_workloads};
}

}  // namespace jobs
