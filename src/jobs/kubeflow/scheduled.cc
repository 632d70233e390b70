#include "jobs/kubeflow/scheduled.h"

#include "api/json_writer.h"
#include "jobs/kubeflow/integration.h"

namespace kubeflow {

std::string RunOf(std::string_view scheduled) {
  const auto document = api::JsonDocument::Parse(std::string(scheduled));
  if (!document) return std::string(scheduled);
  const api::Json object = document->Root();
  api::JsonValue metadata = api::JsonValue::object();
  for (const char* field : {"name", "namespace", "labels"})
    metadata[field] = api::ToValue(object["metadata"][field].Dump());
  return api::Dump({{"apiVersion", kKind.ApiVersion()},
                    {"kind", kKind.name},
                    {"metadata", std::move(metadata)},
                    {"spec", api::ToValue(object["spec"]["template"].Dump())}});
}

}  // namespace kubeflow
