// Spark objects for tests, written as little as possible.
#pragma once

#include <fstream>
#include <string>
#include <vector>

#include "api/canonical_json.h"
#include "jobs/apache_application/integration.h"
#include "jobs/apache_cluster/integration.h"
#include "jobs/registry.h"
#include "quota/plan/explained.h"

namespace fixtures {

inline constexpr std::int64_t kMi = std::int64_t{1} << 20;
inline constexpr char kElastic[] = R"("annotations":{"kueue.x-k8s.io/elastic-job":"true"},)";
inline constexpr char kReserve[] =
    R"("annotations":{"spark.operator/kueue-reserve-max-executors":"true"},)";

// "executor.cores=2;task.cpus=1" as the JSON of a sparkConf. `k.` is short for spark.kubernetes.,
// and `da.` for spark.dynamicAllocation.
inline std::string Conf(std::string_view settings) {
  api::StringMap conf{{"spark.kubernetes.container.image", "spark:{{SPARK_VERSION}}"}};
  while (!settings.empty()) {
    const std::string_view setting = settings.substr(0, settings.find(';'));
    settings.remove_prefix(std::min(settings.size(), setting.size() + 1));
    std::string key(setting.substr(0, setting.find('=')));
    if (key.starts_with("k.")) key.replace(0, 1, "kubernetes");
    if (key.starts_with("da.")) key.replace(0, 2, "dynamicAllocation");
    conf["spark." + key] = setting.substr(setting.find('=') + 1);
  }
  return api::JsonStrings(conf);
}

// `spec` and `metadata` are further JSON members, each with a comma after it.
struct Object {
  std::string conf;
  std::string spec;
  std::string metadata;
  std::string version = "4.1.2";
  const api::JobKind* kind = &apache_application::kKind;
  std::string name = "etl";

  [[nodiscard]] std::string Json() const {
    return R"({"apiVersion":"spark.apache.org/v1","kind":)" + api::Quote(kind->name) +
           R"(,"metadata":{)" + metadata + R"("namespace":"team","name":)" + api::Quote(name) +
           R"(},"spec":{)" + spec + R"("runtimeVersions":{"sparkVersion":)" + api::Quote(version) +
           R"(},"sparkConf":)" + Conf(conf) + "}}";
  }
  [[nodiscard]] api::JsonDocument Parse() const { return api::JsonDocument::Parse(Json()).value(); }
  [[nodiscard]] quota::Plan Plan(const quota::PlanOptions& options = {}) const {
    return jobs::MakePlan(Parse().Root(), *kind, options);
  }
};

inline constexpr char kPython[] = R"("pyFiles":"local:///a.py",)";

inline std::string ExecutorTemplate(const std::string& pod_spec) {
  return R"("executorSpec":{"podTemplateSpec":{"spec":{)" + pod_spec + "}}},";
}

struct Workers {
  int initial = 2;
  int min = 2;
  int max = 2;
  std::string container = R"("resources":{"limits":{"cpu":"4","memory":"9Gi"}})";
};

inline Object Cluster(const Workers& workers, std::string conf = "", std::string metadata = "") {
  return {.conf = std::move(conf),
          .spec = R"("clusterTolerations":{"instanceConfig":{"initWorkers":)" +
                  std::to_string(workers.initial) + R"(,"minWorkers":)" +
                  std::to_string(workers.min) + R"(,"maxWorkers":)" + std::to_string(workers.max) +
                  R"(}},"masterSpec":{"statefulSetSpec":{"template":{"spec":{"containers":[
                     {"name":"master","resources":{"requests":{"cpu":"1"}}}]}}}},
                     "workerSpec":{"statefulSetSpec":{"template":{"spec":{"containers":[{"name":"worker",)" +
                  workers.container + "}]}}}},",
          .metadata = std::move(metadata),
          .kind = &apache_cluster::kKind,
          .name = "prod"};
}

inline std::string Fields(const std::vector<quota::Problem>& errors) {
  std::string fields;
  for (const auto& error : errors) fields += (fields.empty() ? "" : " | ") + error.field;
  return fields;
}

inline std::string Joined(const std::vector<std::string>& lines) {
  std::string text;
  for (const auto& line : lines) text += line + '\n';
  return text;
}

inline std::vector<api::JsonDocument> ReadVectors(const std::string& name) {
  std::vector<api::JsonDocument> vectors;
  std::ifstream file("tests/vectors/" + name);
  for (std::string line; std::getline(file, line);) {
    vectors.push_back(api::JsonDocument::Parse(line).value());
  }
  return vectors;
}

}  // namespace fixtures
