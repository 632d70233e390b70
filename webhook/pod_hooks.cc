#include "webhook/pod_hooks.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/meta.h"
#include "api/names.h"
#include "jobs/registry.h"

namespace webhook {
namespace {

// Kueue skips an object only if its chain of controllers leads to a queued job. The operator's
// references do not say that they are controllers.
void ShowOwnerToKueue(api::Json object, JsonPatch& patch) {
  patch.Remove({"metadata", "labels", names::kQueueLabel});
  const std::string_view uid = jobs::FindOwner(object).uid;
  const std::vector<api::Json> owners = object["metadata"]["ownerReferences"].Items();
  if (uid.empty() ||
      std::ranges::any_of(owners, [](api::Json owner) { return owner["controller"].IsTrue(); })) {
    return;
  }
  const auto owner =
      std::ranges::find(owners, uid, [](api::Json each) { return each["uid"].Text(); });
  patch.Set({"metadata", "ownerReferences", std::to_string(owner - owners.begin()), "controller"},
            "true");
}

Verdict Gate(const Review& review) {
  const api::Json pod = review.object;
  if (const std::string_view node = pod["spec"]["nodeName"].Text(); !node.empty()) {
    return {.refusal = fmt::format(
                "Pod {}/{}: spec.nodeName is {}, but a pod that names its node cannot wait for "
                "quota; use a nodeSelector on kubernetes.io/hostname instead",
                review.ns, pod["metadata"]["name"].Text(), api::Quote(node))};
  }

  Verdict verdict{.patch = JsonPatch(pod)};
  verdict.patch.Remove({"metadata", "labels", names::kPoolLabel});
  verdict.patch.Remove({"metadata", "labels", names::kUnplacedLabel});
  verdict.patch.Remove({"metadata", "annotations", names::kPendingResizeAnnotation});
  // Without it Kueue's webhook looks for the owner in its cache, and refuses the pod if that lags.
  verdict.patch.SetText({"metadata", "annotations", names::kSuspendingParentAnnotation},
                        names::kSuspendingParent);
  ShowOwnerToKueue(pod, verdict.patch);
  // No gate can be added later, so Kueue's is added in case the pod gets a topology assignment.
  const std::vector<api::Json> gates = pod["spec"]["schedulingGates"].Items();
  for (const std::string_view name : {names::kGate, names::kTopologyGate}) {
    if (std::ranges::contains(gates, name, [](api::Json gate) { return gate["name"].Text(); }))
      continue;
    verdict.patch.Append({"spec", "schedulingGates"}, fmt::format(R"({{"name":"{}"}})", name));
  }
  return verdict;
}

}  // namespace

Verdict GatePod(const Review& review) {
  const api::Json labels = review.object["metadata"]["labels"];
  if (review.operation != "CREATE" || !labels[names::kQueuedLabel]) return {};
  Verdict verdict = Gate(review);
  const auto claims = [labels](const api::JobKind* kind) {
    const std::string_view role = labels[names::kRoleLabel].Text();
    return labels[kind->name_label] && (role == kind->driver || role == kind->executor);
  };
  if (std::ranges::none_of(jobs::Kinds(), claims)) {
    verdict.warnings.push_back(fmt::format(
        "this pod belongs to no Spark object, so it will never be released; remove its label {}",
        names::kQueuedLabel));
  }
  return verdict;
}

Verdict ClaimExecutor(const Review& review, const FindPod& find_pod) {
  const api::Json owner = api::FindPodOwner(review.object);
  if (review.operation != "CREATE" || !owner) return {};
  const std::optional<api::Pod> driver = find_pod(review.ns, owner["name"].Text());
  if (!driver || driver->meta.uid != owner["uid"].Text() || !driver->queued ||
      driver->role != api::Role::kDriver) {
    return {};
  }
  Verdict verdict = Gate(review);
  verdict.patch.SetText({"metadata", "labels", names::kQueuedLabel}, "true");
  verdict.patch.SetText({"metadata", "labels", driver->job_kind->name_label},
                        driver->job_name.str());
  return verdict;
}

Verdict ClaimStatefulSet(const Review& review) {
  if (!review.object["spec"]["template"]["metadata"]["labels"][names::kQueuedLabel]) return {};
  Verdict verdict{.patch = JsonPatch(review.object)};
  ShowOwnerToKueue(review.object, verdict.patch);
  return verdict;
}

}  // namespace webhook
