// Every kind of job, and the calls that must know them all.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "api/workload.h"
#include "jobs/integration.h"

namespace jobs {

api::JobKinds Kinds();
api::JobKinds ObjectKinds();    // Those whose jobs are objects.
api::JobKinds OperatorKinds();  // Those of them that an operator runs.
// REQUIRES: the kind has an operator.
const OperatorIntegration& Of(const api::JobKind& kind);

// Null if there is none.
inline const api::JobKind* FindKind(std::string_view id) { return api::FindKind(Kinds(), id); }
inline const api::JobKind* FindKindOf(api::Json object) { return api::FindKindOf(Kinds(), object); }
inline std::optional<api::JobKey> ParseJobKey(std::string_view text) {
  return api::ParseJobKey(Kinds(), text);
}
inline api::JobOwner FindOwner(api::Json object) { return api::FindJobOwner(Kinds(), object); }
inline api::Pod DecodePod(api::Json object) { return api::DecodePod(Kinds(), object); }
inline api::Workload DecodeWorkload(api::Json object) {
  return api::DecodeWorkload(Kinds(), object);
}
// REQUIRES, as do the plans below: the kind is one of ObjectKinds().
api::Job DecodeJob(api::Json object, const api::JobKind& kind);

// The label selector for the pods of all kinds.
std::string PodSelector();

// Each takes any JSON. An object with no queue label is planned as if it had one.
//
// Options matter only at submission. The mutating hook writes the admin's default mode on the job,
// so a stored job has one plan, whatever the settings are later.
quota::ExplainedPlan ExplainPlan(api::Json object, const api::JobKind& kind,
                                 const quota::PlanOptions& options = {});
quota::Plan MakePlan(api::Json object, const api::JobKind& kind,
                     const quota::PlanOptions& options = {});
quota::PlanOptions OptionsAtSubmission(const api::Settings& settings);

}  // namespace jobs
