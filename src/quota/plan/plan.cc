#include "quota/plan.h"

#include <fmt/format.h>

#include "quota/plan/keys.h"
#include "quota/plan/kinds.h"
#include "spark/near_miss.h"

namespace quota {

std::string_view ModeName(Mode mode) {
  switch (mode) {
    case Mode::kFixed:
      return "fixed";
    case Mode::kReserveMax:
      return "reserve-max";
    case Mode::kElastic:
      return "elastic";
    case Mode::kDriverOnly:
      break;
  }
  return "driver-only";
}

std::optional<Mode> ParseMode(std::string_view name) {
  for (const Mode mode : {Mode::kFixed, Mode::kReserveMax, Mode::kElastic, Mode::kDriverOnly}) {
    if (ModeName(mode) == name) return mode;
  }
  return std::nullopt;
}

std::string ObjectName(api::Json object, api::JobKind kind) {
  const api::Json meta = object["metadata"];
  const std::string_view ns = meta["namespace"].Text();
  const std::string_view name = meta[meta["name"].Text().empty() ? "generateName" : "name"].Text();
  return spark::OneLine(
      fmt::format("{} {}{}{}", api::KindName(kind), ns, ns.empty() ? "" : "/", name));
}

ExplainedPlan ExplainPlan(api::Json object, api::JobKind kind, const PlanOptions& options) {
  spark::Findings findings(ObjectName(object, kind));
  CheckMetadata(object, kind, findings);
  const spark::Conf conf(object["spec"], findings);
  spark::WarnOfNearMisses(conf);
  ExplainedPlan explained = kind == api::JobKind::kApplication
                                ? PlanApplication(object, conf, options)
                                : PlanCluster(object, conf, options);
  explained.plan.warnings = findings.TakeWarnings();
  explained.plan.errors = findings.TakeErrors();
  return explained;
}

Plan MakePlan(api::Json object, api::JobKind kind, const PlanOptions& options) {
  return ExplainPlan(object, kind, options).plan;
}

}  // namespace quota
