#include "jobs/apache_application/fields.h"

#include <fmt/format.h>

#include <algorithm>

#include "jobs/apache_application/kubeflow_fields.h"

namespace apache_application {
namespace {

using api::Json;
using spark::Conf;
using spark::Shown;

constexpr char kAppIdKey[] = "spark.app.id";

void CheckSubmission(Json spec, spark::Findings& findings) {
  if (spec["deploymentMode"].Text() == "ClientMode") {
    findings.Refuse(
        "spec.deploymentMode",
        R"(spec.deploymentMode is "ClientMode", but the operator fails such an application; write "ClusterMode")");
  }
  if (spec["mainClass"].Text() == "org.apache.spark.deploy.PythonRunner" &&
      spec["jars"].Text().empty() && spec["pyFiles"].Text().empty()) {
    findings.Refuse("spec.pyFiles",
                    "spec.pyFiles is not set, but spec.mainClass is PythonRunner, which runs its "
                    "first entry; name the script there");
  }
}

// The application's id names its driver pod, and the Service "<id>-driver-svc".
void CheckId(std::string_view name, const Conf& conf) {
  const auto given = conf.Text(kAppIdKey);
  if (given && (!spark::IsLabelValue(*given) || !spark::IsDnsSubdomain(*given))) {
    conf.Refuse(kAppIdKey, "it goes into the names and labels of pods",
                "use up to 63 lower-case letters, digits and dashes");
    return;
  }
  // Spark makes up a Service name in place of one that is too long.
  if (given && given->size() > 52) return;
  // The operator's own id is "<name>-<attempt>". Past 46 characters it keeps only the first 9.
  const std::string_view kept = given.value_or(name.size() > 44 ? name.substr(0, 9) : name);
  const std::string field = given ? kAppIdKey : "metadata.name";
  const std::string described =
      given ? conf.Describe(kAppIdKey) : fmt::format("{} is {}", field, Shown(name));
  if (kept.contains('.')) {
    conf.findings().Refuse(
        field, described +
                   ", but it goes into the name of the driver's Service, which takes no "
                   "dot; use a dash");
  } else if (kept.find_first_of("0123456789") == 0) {
    conf.findings().Warn(described +
                         ", but it starts the name of the driver's Service, and most API servers "
                         "want a letter there; start it with one");
  }
}

void WarnOfReplaced(Json object, const Conf& conf) {
  constexpr char kNamespaceKey[] = "spark.kubernetes.namespace";
  const std::string_view ns = object["metadata"]["namespace"].Text();
  if (!ns.empty() && conf.Text(kNamespaceKey).value_or(ns) != ns) {
    conf.findings().Warn(fmt::format("{}, but the operator replaces it with {}; remove it",
                                     conf.Describe(kNamespaceKey), Shown(ns)));
  }
  if (!object["spec"]["files"].Text().empty() && !conf.Has("spark.files")) {
    conf.findings().Warn(
        "the operator does not pass spec.files on to Spark; set spark.files in spec.sparkConf");
  }
}

}  // namespace

void CheckApplicationFields(Json object, const Conf& conf) {
  RefuseKubeflowFields(object["spec"], conf.findings());
  CheckSubmission(object["spec"], conf.findings());
  CheckId(object["metadata"]["name"].Text(), conf);
  WarnOfReplaced(object, conf);
}

void WarnOfInstanceConfig(Json spec, const spark::Allocation& allocation, const Conf& conf) {
  const std::int64_t most =
      spec["applicationTolerations"]["instanceConfig"]["maxExecutors"].Integer().value_or(0);
  const char* key = allocation.dynamic ? spark::kMaxExecutorsKey : spark::kInstancesKey;
  if (most <= 0 || conf.Has(key) || (!allocation.dynamic && most == allocation.initial)) return;
  conf.findings().Warn(fmt::format(
      "spec.applicationTolerations.instanceConfig.maxExecutors is {}, but it never reaches Spark, "
      "which will {}; set {}",
      most,
      allocation.dynamic ? "grow with no limit"
                         : fmt::format("run {} executors", allocation.initial),
      key));
}

void WarnOfMissingSecret(const Conf& conf, const spark::FuturePod& driver) {
  constexpr std::string_view kVariable = "_SPARK_AUTH_SECRET";
  const bool off =
      spark::Lower(spark::Trim(conf.Text("spark.authenticate").value_or(""))) == "false";
  const bool in_conf = std::ranges::any_of(conf.Under(""), [&](const Conf::Entry& entry) {
    return entry.first == "spark.authenticate.secret" || entry.first.ends_with(kVariable);
  });
  const bool in_template = driver.main_template["envFrom"] ||
                           std::ranges::contains(driver.main_template["env"].Items(), kVariable,
                                                 [](Json env) { return env["name"].Text(); });
  if (off || in_conf || in_template) return;
  conf.findings().Warn(
      "spark.authenticate is on, as the operator has it by default, and with a spark:// master the "
      R"(driver then fails at start for want of a secret; set spark.authenticate to "false", or )"
      "set spark.authenticate.secret to the cluster's");
}

}  // namespace apache_application
