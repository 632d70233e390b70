#include "jobs/spark_submit/integration.h"

#include <fmt/format.h>

#include "jobs/spark_submit/config_map.h"
#include "quota/plan/application.h"
#include "quota/plan/keys.h"

namespace spark_submit {
namespace {

using api::Json;

// What increments can make up for, whatever the job turns out to want.
constexpr char kUnknownConf[] = R"({"spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.shuffleTracking.enabled": "true"})";

api::JsonDocument Stored(Json driver, const char* key, std::string_view otherwise = "null") {
  const Json text = driver["metadata"]["annotations"][key];
  return api::JsonDocument::Parse(std::string(text ? text.Text() : otherwise))
      .value_or(api::JsonDocument());
}

spark::Language LanguageOf(const spark::Conf& conf) {
  const std::string_view type = conf.Text("spark.kubernetes.resource.type").value_or("");
  if (type == "python") return spark::Language::kPython;
  return type == "r" ? spark::Language::kR : spark::Language::kJvm;
}

std::string Failure(Json driver) {
  if (const Json why = driver["metadata"]["annotations"][names::kEvictedKey]) return why.String();
  if (const Json reason = driver["status"]["reason"]) return reason.String();
  for (const Json container : driver["status"]["containerStatuses"].Items()) {
    const Json end = container["state"]["terminated"];
    if (const std::int64_t code = end["exitCode"].Integer().value_or(0); code != 0)
      return fmt::format("{}, with exit code {}", end["reason"].Text(), code);
  }
  return {};
}

class Submission final : public jobs::Integration {
 public:
  [[nodiscard]] const api::JobKind& Kind() const override { return kKind; }

  [[nodiscard]] api::Job Decode(Json driver) const override {
    const std::string_view phase = driver["status"]["phase"].Text();
    const Json annotations = driver["metadata"]["annotations"];
    return {.terminated = phase == "Succeeded" || phase == "Failed",
            .succeeded = phase == "Succeeded",
            .incomplete = !annotations[names::kConfAnnotation] ||
                          (!MountedMap(driver, kTemplateVolume).empty() &&
                           !annotations[names::kExecutorTemplateAnnotation]),
            .failure = phase == "Failed" ? spark::OneLine(Failure(driver), 300) : ""};
  }

  quota::ExplainedPlan Plan(Json driver, const quota::PlanOptions& options,
                            spark::Findings& findings) const override {
    const bool known = static_cast<bool>(driver["metadata"]["annotations"][names::kConfAnnotation]);
    const api::JsonDocument entries = Stored(driver, names::kConfAnnotation, kUnknownConf);
    const api::JsonDocument executor = Stored(driver, names::kExecutorTemplateAnnotation);
    const spark::Conf conf(entries.Root(), driver["metadata"]["labels"]["spark-version"].Text(),
                           findings, "");
    // Kueue refuses its own annotation for the mode on a pod, so the admin's default is in ours.
    const auto default_mode =
        quota::ParseMode(driver["metadata"]["annotations"][names::kModeAnnotation].Text())
            .or_else([&options] { return options.default_mode; });
    quota::CheckMetadata(driver, {.longest = 253}, findings);
    quota::ExplainedPlan explained = quota::PlanApplication(
        // Without the conf, not even the user's choice of a mode can be followed.
        {.object = known ? driver : Json(),
         .kind = kKind,
         .conf = conf,
         .language = LanguageOf(conf),
         .executor = {executor.Root(), "the executors' template"},
         .labels = {{names::kQueuedLabel, "true"}}},
        {.default_mode = known ? default_mode : quota::Mode::kElastic});
    explained.mode_by_default = explained.mode_by_default && known;
    explained.plan.driver.sized = api::Share(api::DecodePodShape(driver));
    return explained;
  }
};

}  // namespace

const jobs::Integration& GetIntegration() {
  static const Submission kIntegration;
  return kIntegration;
}

}  // namespace spark_submit
