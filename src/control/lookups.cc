#include "control/lookups.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/names.h"
#include "jobs/registry.h"
#include "kube/list.h"
#include "kube/paths.h"

namespace control {
namespace {

// An object that is missing reads as null.
kube::Reply GetIfThere(kube::Client& client, const std::string& path) {
  kube::Reply reply = client.Get(path);
  if (!reply && reply.error().NotFound()) return api::JsonDocument();
  return reply;
}

// The Workloads with the job's uid in their label: ours, and those of Kueue's own integrations.
std::expected<void, kube::Error> ListLabelled(kube::Client& client, const api::Job& job,
                                              const std::function<void(api::Json)>& on_item) {
  // The uid may come from a review, so it must not be able to change the selector.
  if (job.meta.uid.find_first_not_of("0123456789abcdef-") != std::string::npos) return {};
  const std::string selector = fmt::format("{}={}", names::kJobUidLabel, job.meta.uid);
  return kube::List(client, kube::WithSelectors(kube::kWorkloads.Collection(job.meta.ns), selector),
                    on_item)
      .transform([](const std::string&) {});
}

}  // namespace

std::expected<api::SharedShape, kube::Error> ProbeExecutor(kube::Client& client,
                                                           const api::Pod& driver) {
  const kube::Reply job =
      client.Get(kube::JobResource(*driver.job_kind).Object(driver.meta.ns, driver.job_name.str()));
  if (!job) return std::unexpected(job.error());
  const quota::Plan plan = jobs::MakePlan(job->Root(), *driver.job_kind);
  nlohmann::json pod = nlohmann::json::parse(plan.executor_probe, nullptr, false);
  if (!pod.is_object() || !pod["metadata"].is_object()) {
    return std::unexpected(kube::Error{.status = 400, .message = "the pod template is malformed"});
  }
  pod["metadata"]["namespace"] = driver.meta.ns;
  // Injectors, and Kueue's pod integration, decide by the owner.
  pod["metadata"]["ownerReferences"] = {{{"apiVersion", "v1"},
                                         {"kind", "Pod"},
                                         {"name", driver.meta.name},
                                         {"uid", driver.meta.uid},
                                         {"controller", true}}};
  return client
      .Create(kube::WithQuery(kube::kPods.Collection(driver.meta.ns), "dryRun", "All"), pod.dump())
      .transform([](const api::JsonDocument& admitted) {
        return api::Share(api::DecodePodShape(admitted.Root()));
      });
}

std::expected<api::StringMap, kube::Error> NodeLabels(kube::Client& client,
                                                      const std::string& hostname) {
  api::StringMap labels;
  return kube::List(
             client,
             kube::WithSelectors(kube::kNodes.Collection(), "kubernetes.io/hostname=" + hostname),
             [&labels](api::Json node) { labels = node["metadata"]["labels"].Strings(); })
      .transform([&labels](const std::string&) { return labels; });
}

std::expected<quota::WorkloadPtr, kube::Error> OperatorWorkload(kube::Client& client,
                                                                const api::Job& job) {
  quota::WorkloadPtr found;
  const auto look = [&](api::Json object) {
    auto workload = std::make_shared<const api::Workload>(jobs::DecodeWorkload(object));
    if (workload->role == api::WorkloadRole::kOperatorBase && workload->job_uid == job.meta.uid &&
        !workload->Finished()) {
      found = std::move(workload);
    }
  };
  if (!job.kind->operator_may_queue)
    return ListLabelled(client, job, look).transform([&found] { return found; });
  const std::string name = fmt::format("{}-{}", job.kind->short_name, job.meta.name);
  return GetIfThere(client, kube::kWorkloads.Object(job.meta.ns, name))
      .transform([&](const api::JsonDocument& document) {
        look(document.Root());
        return found;
      });
}

std::expected<bool, kube::Error> HoldsQuota(kube::Client& client, const api::Job& job) {
  bool holds = false;
  return ListLabelled(
             client, job,
             [&holds](api::Json item) { holds = holds || jobs::DecodeWorkload(item).Reserved(); })
      .and_then([&]() -> std::expected<quota::WorkloadPtr, kube::Error> {
        // Only an operator's own Workload can lack the label.
        if (!job.kind->operator_may_queue) return nullptr;
        return OperatorWorkload(client, job);
      })
      .transform([&holds](const quota::WorkloadPtr& theirs) {
        return holds || (theirs && theirs->Reserved());
      });
}

std::expected<std::string, kube::Error> JobUid(kube::Client& client, const api::JobKey& key) {
  return GetIfThere(client, kube::JobResource(*key.kind).Object(key.ns, key.name))
      .transform([&key](const api::JsonDocument& job) {
        const api::Json metadata = job.Root()["metadata"];
        // Any pod may take the name of a driver that has gone.
        const bool is_job = !key.kind->IsPod() ||
                            (metadata["labels"][key.kind->name_label] &&
                             metadata["labels"][names::kRoleLabel].Text() == key.kind->driver);
        return is_job ? metadata["uid"].String() : "";
      });
}

std::expected<bool, kube::Error> NamespaceMatches(kube::Client& client, const std::string& ns,
                                                  const std::string& selector) {
  bool matches = false;
  return kube::List(
             client,
             kube::WithSelectors(kube::kNamespaces.Collection(), selector, "metadata.name=" + ns),
             [&matches](api::Json) { matches = true; })
      .transform([&matches](const std::string&) { return matches; });
}

}  // namespace control
