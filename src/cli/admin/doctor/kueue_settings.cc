// The settings that Kueue has for its own jobs, and that we must be told separately.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "cli/admin/doctor/checks.h"
#include "cli/admin/reading.h"
#include "spark/values.h"
#include "yaml/documents.h"

namespace admin::doctor {
namespace {

using api::Json;
using Names = std::set<std::string>;

std::vector<std::string_view> Texts(Json list) {
  std::vector<std::string_view> texts;
  for (const Json item : list.Items()) texts.push_back(item.Text());
  return texts;
}

// In the form that `kubectl --selector` takes.
std::string SelectorText(Json selector) {
  std::vector<std::string> terms;
  for (const auto& [key, value] : selector["matchLabels"].Strings())
    terms.push_back(fmt::format("{}={}", key, value));
  for (const Json term : selector["matchExpressions"].Items()) {
    const std::string relation = spark::Lower(term["operator"].Text());
    const std::string key = term["key"].String();
    terms.push_back(
        relation == "exists" ? key
        : relation == "doesnotexist"
            ? "!" + key
            : fmt::format("{} {} ({})", key, relation, fmt::join(Texts(term["values"]), ",")));
  }
  return fmt::format("{}", fmt::join(terms, ","));
}

// The namespaces that only one of the two selectors matches. No job runs in a system's own.
std::expected<Names, kube::Error> Disputed(const Subject& subject, const std::string& ours,
                                           const std::string& kueues) {
  Names disputed;
  for (const std::string& selector : {ours, kueues}) {
    const Result listed =
        ForEach(subject.client, kube::WithSelectors(kube::kNamespaces.Collection(), selector),
                [&](Json object) {
                  const auto [entry, added] = disputed.insert(api::DecodeMeta(object).name);
                  if (!added) disputed.erase(entry);
                });
    if (!listed) return std::unexpected(listed.error());
  }
  std::erase_if(disputed, [&subject](const std::string& ns) {
    return ns == "kube-system" || ns == subject.install_ns ||
           ns == (subject.kueue ? subject.kueue->ns : "kueue-system") ||
           (!subject.jobs_ns.empty() && ns != subject.jobs_ns);
  });
  return disputed;
}

Findings Compare(const Subject& subject, const api::Settings& ours, Json kueue) {
  Findings found;
  const auto differ = [&found](std::string_view kueues, std::string_view value,
                               std::string_view key) {
    found.push_back(
        Warning(fmt::format("Kueue's {} is {}, and our {} differs", kueues, api::Quote(value), key),
                fmt::format("set the chart's value settings.{} to {}", key, api::Quote(value))));
  };
  constexpr char kManage[] = "manageJobsWithoutQueueName";
  if (const bool manages = kueue[kManage].IsTrue(); manages != ours.manage_jobs_without_queue_name)
    differ(kManage, manages ? "true" : "false", kManage);

  const auto keys = Texts(kueue["integrations"]["labelKeysToCopy"]);
  if (!std::ranges::is_permutation(keys, ours.label_keys_to_copy))
    differ("integrations.labelKeysToCopy", fmt::format("{}", fmt::join(keys, ",")),
           "labelKeysToCopy");

  constexpr char kDelete[] = "deleteAfterDeactivated";
  const std::string keep =
      kueue["objectRetentionPolicies"]["workloads"]["afterDeactivatedByKueue"].String();
  if (api::ParseSettings({{kDelete, keep}}, {}).settings.delete_after_deactivated !=
      ours.delete_after_deactivated)
    differ("objectRetentionPolicies.workloads.afterDeactivatedByKueue", keep.empty() ? "0" : keep,
           kDelete);

  const std::string selector = SelectorText(kueue["managedJobsNamespaceSelector"]);
  const auto disputed = Disputed(subject, ours.managed_namespace_selector, selector);
  if (!disputed) {
    found.push_back(Unanswered(disputed.error()));
  } else if (!disputed->empty()) {
    constexpr std::size_t kMostNamed = 10;
    found.push_back(
        Warning(fmt::format("only one of Kueue and spark-kueue manages these namespaces: {}{}",
                            fmt::join(*disputed | std::views::take(kMostNamed), ", "),
                            disputed->size() > kMostNamed ? ", and more" : ""),
                "give Kueue and the chart the same managedJobsNamespaceSelector"));
  }
  return found;
}

}  // namespace

std::expected<std::optional<KueueConfig>, kube::Error> ReadKueueConfig(const Subject& subject) {
  const Component kueue = subject.kueue.value_or(
      Component{.ns = "kueue-system", .config_maps = {"kueue-manager-config"}});
  for (const std::string& name : kueue.config_maps) {
    const kube::Reply map = subject.client.Get(kube::kConfigMaps.Object(kueue.ns, name));
    if (!map && !map.error().NotFound()) return std::unexpected(map.error());
    if (const Json yaml = map ? map->Root()["data"]["controller_manager_config.yaml"] : Json())
      return KueueConfig{yaml.String(), fmt::format("ConfigMap {}/{}", kueue.ns, name)};
  }
  return std::nullopt;
}

Findings CheckKueuesSettings(const Subject& subject) {
  const auto config = ReadKueueConfig(subject).value_or(std::nullopt);
  const auto ours = ReadSettings(subject.client, subject.install_ns);
  std::string json;
  const bool unreadable =
      !config || yaml::ReadDocuments(config->yaml, [&json](const yaml::Tree& tree) {
        json = tree.ToJson(tree.root());
      });
  const auto kueue = api::JsonDocument::Parse(json);
  // Other checks say what is wrong then.
  if (unreadable || !kueue || !ours) return {Skipped("both configurations must be readable first")};
  return OrOk(Compare(subject, ours->settings, kueue->Root()), "ours agree with " + config->place);
}

}  // namespace admin::doctor
