#include "cli/admin/status/status.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <ranges>
#include <thread>

#include "api/names.h"
#include "api/strings.h"
#include "cli/admin/common.h"
#include "cli/admin/reading.h"
#include "cli/admin/status/rows.h"
#include "control/cached_job.h"
#include "control/snapshot.h"
#include "jobs/registry.h"
#include "kube/cache.h"
#include "quota/queue_policy.h"

namespace admin {
namespace {

template <typename Options>
Options In(const std::string& ns, Options options) {
  options.ns = ns;
  return options;
}

// The objects of one kind: listed, and from Watch() on kept current.
template <typename T>
class Feed {
 public:
  using Ptr = std::shared_ptr<const T>;

  Feed(kube::Client& client, typename kube::Cache<T>::Options options)
      : client_(client), options_(std::move(options)) {}

  Result List() {
    return ForEach(
        client_,
        kube::WithSelectors(options_.resource.Collection(options_.ns), options_.label_selector,
                            options_.field_selector),
        [this](api::Json json) { listed_.push_back(std::make_shared<T>(options_.decode(json))); });
  }

  void Watch(std::atomic<bool>& changed) {
    options_.on_change = [&changed](const auto&) {
      changed = true;
      changed.notify_one();
    };
    cache_.emplace(client_, options_).Start();
  }

  [[nodiscard]] bool Synced() const { return cache_->Synced(); }
  [[nodiscard]] std::vector<Ptr> All() const { return cache_ ? cache_->All() : listed_; }

  [[nodiscard]] control::FindGroup<T> Groups() const {
    std::map<std::string, std::vector<Ptr>> groups;
    for (const Ptr& object : All()) groups[options_.group(*object)].push_back(object);
    return [groups = std::move(groups)](const std::string& group) {
      const auto found = groups.find(group);
      return found == groups.end() ? std::vector<Ptr>() : found->second;
    };
  }

 private:
  kube::Client& client_;
  typename kube::Cache<T>::Options options_;
  std::vector<Ptr> listed_;
  std::optional<kube::Cache<T>> cache_;
};

// For a caller who may not list the admin's objects: a job would seem to wait for them.
void AssumePresent(const quota::Snapshot& snapshot, api::QueueConfig& queue_config) {
  const api::Job& job = *snapshot.job;
  queue_config.workload_priority_classes.try_emplace(
      std::string(api::Lookup(job.labels, names::kPriorityClassLabel)));
  for (const auto& workload : snapshot.workloads) {
    // Kueue says so itself on the Workload if the queue is missing.
    queue_config.local_queues.try_emplace(job.meta.ns + "/" + workload->queue);
    for (const api::PodSet& pod_set : workload->pod_sets) {
      queue_config.priority_classes.try_emplace(pod_set.sized->shape.priority_class);
      if (!pod_set.assignment) continue;
      for (const auto& [resource, flavor] : pod_set.assignment->flavors) {
        queue_config.flavors.try_emplace(flavor);
      }
    }
  }
}

class Viewer {
 public:
  Viewer(kube::Client& client, const StatusOptions& options)
      : client_(client),
        options_(options),
        // Tenants may not read the settings, which rarely bear on what is shown.
        settings_(ReadSettings(client, FindInstall(client).value_or(kDefaultNamespace))
                      .value_or(api::ParsedSettings())
                      .settings),
        pods_(client, In(options.ns, control::PodOptions())),
        workloads_(client, In(options.ns, control::WorkloadOptions())) {
    for (const api::JobKind* kind : jobs::Kinds()) jobs_.emplace_back(client, Jobs(*kind));
  }

  Result List() {
    Result listed;
    for (auto& jobs : jobs_) listed = listed.and_then([&] { return jobs.List(); });
    return listed.and_then([&] { return workloads_.List(); }).and_then([&] {
      return pods_.List();
    });
  }

  void Watch() {
    for (auto& jobs : jobs_) jobs.Watch(changed_);
    pods_.Watch(changed_);
    workloads_.Watch(changed_);
  }

  void AwaitChange() {
    changed_.wait(false);
    do {  // Also lets a burst of changes pass.
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    } while (!std::ranges::all_of(jobs_, &Feed<control::CachedJob>::Synced) || !pods_.Synced() ||
             !workloads_.Synced());
    changed_ = false;
  }

  std::expected<std::vector<Row>, kube::Error> Rows() {
    auto read = ReadQueueConfig(client_, options_.ns);
    if (!read) return std::unexpected(read.error());
    const auto queue_config = std::make_shared<api::QueueConfig>(std::move(read->queue_config));
    const api::Time now = Now();
    const auto starved = std::make_shared<const quota::Starved>(
        settings_.hold_growth_after == api::Duration::zero()
            ? quota::Starved()
            : quota::FindStarved(*queue_config, workloads_.All(),
                                 now - settings_.hold_growth_after));

    std::vector<Row> rows;
    for (auto& [key, snapshot] : Snapshots()) {
      if (!read->complete) AssumePresent(snapshot, *queue_config);
      snapshot.queue_config = queue_config;
      snapshot.starved = starved;
      rows.push_back(MakeRow(snapshot, now));
    }
    return rows;
  }

 private:
  [[nodiscard]] kube::Cache<control::CachedJob>::Options Jobs(const api::JobKind& kind) const {
    return {.resource = kube::JobResource(kind),
            .ns = options_.ns,
            .field_selector = options_.name.empty() ? "" : "metadata.name=" + options_.name,
            .decode = [&kind](api::Json json) { return control::DecodeCachedJob(json, kind); }};
  }

  [[nodiscard]] std::map<api::JobKey, quota::Snapshot> Snapshots() const {
    std::map<api::JobKey, quota::Snapshot> snapshots;
    const auto pods = pods_.Groups();
    const auto workloads = workloads_.Groups();
    for (const auto& jobs : jobs_) {
      for (const auto& cached : jobs.All()) {
        const api::JobKey key = cached->job->Key();
        quota::Snapshot& snapshot = snapshots[key] =
            control::TakeSnapshot(key, cached.get(), pods, workloads);
        snapshot.settings = settings_;
        snapshot.probed_executor = cached->plan->executors.sized;
      }
    }
    return snapshots;
  }

  kube::Client& client_;
  const StatusOptions& options_;
  const api::Settings settings_;
  std::atomic<bool> changed_ = true;
  std::list<Feed<control::CachedJob>> jobs_;
  Feed<api::Pod> pods_;
  Feed<api::Workload> workloads_;
};

// The rows that differ from those `shown`, which it brings up to date.
std::vector<Row> Changes(const std::vector<Row>& rows, std::map<api::JobKey, std::string>& shown) {
  std::vector<Row> changes;
  auto before = std::exchange(shown, {});
  for (const Row& row : rows) {
    shown[row.key] = ToJson(row);
    if (before[row.key] != shown[row.key]) changes.push_back(row);
  }
  for (const auto& [key, json] : before) {
    if (!shown.contains(key)) changes.push_back({.key = key, .state = "deleted"});
  }
  return changes;
}

}  // namespace

int Status(kube::Client& client, const StatusOptions& options) {
  Viewer viewer(client, options);
  auto rows = viewer.List().and_then([&] { return viewer.Rows(); });
  if (rows && rows->empty() && !options.watch) {
    fmt::println(stderr, "No {}{} in {}.",
                 fmt::join(jobs::Kinds() | std::views::transform(&api::JobKind::name), " or "),
                 options.name.empty() ? "" : " named " + api::Quote(options.name),
                 options.ns.empty() ? "any namespace" : "the namespace " + options.ns);
    return options.name.empty() ? 0 : kFailed;
  }
  if (rows && options.watch) viewer.Watch();

  Table table(options.ns.empty());
  std::map<api::JobKey, std::string> shown;
  while (rows) {
    const std::vector<Row> changes = Changes(*rows, shown);
    if (options.json) {
      for (const Row& row : changes) fmt::println("{}", ToJson(row));
    } else {
      table.Print(changes);
    }
    // Fails once the reader of a pipe has gone.
    if (std::fflush(stdout) != 0 || !options.watch) return 0;
    viewer.AwaitChange();
    rows = viewer.Rows();
  }
  return CannotRun(rows.error().message);
}

}  // namespace admin
