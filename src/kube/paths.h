// API server paths. Every part that comes from outside is percent-encoded.
#pragma once

#include <string>
#include <string_view>

#include "api/meta.h"

namespace kube {

struct Resource {
  std::string_view root;  // "/api/v1", or "/apis/<group>/<version>".
  std::string_view plural;

  // Across all namespaces, or of a cluster-scoped kind, when `ns` is empty.
  [[nodiscard]] std::string Collection(std::string_view ns = {}) const;
  [[nodiscard]] std::string Object(std::string_view ns, std::string_view name) const;
};

// `path` with one more query parameter.
std::string WithQuery(std::string path, std::string_view key, std::string_view value);
// `path` with those of the two selectors that are not empty.
std::string WithSelectors(std::string path, std::string_view labels, std::string_view fields = {});

inline constexpr Resource kPods{"/api/v1", "pods"};
inline constexpr Resource kNodes{"/api/v1", "nodes"};
inline constexpr Resource kNamespaces{"/api/v1", "namespaces"};
inline constexpr Resource kConfigMaps{"/api/v1", "configmaps"};
inline constexpr Resource kSecrets{"/api/v1", "secrets"};
inline constexpr Resource kPriorityClasses{"/apis/scheduling.k8s.io/v1", "priorityclasses"};
inline constexpr Resource kCrds{"/apis/apiextensions.k8s.io/v1", "customresourcedefinitions"};
inline constexpr Resource kLeases{"/apis/coordination.k8s.io/v1", "leases"};
inline constexpr Resource kEvents{"/apis/events.k8s.io/v1", "events"};

inline constexpr std::string_view kAdmissionRoot = "/apis/admissionregistration.k8s.io/v1";
inline constexpr Resource kMutatingWebhooks{kAdmissionRoot, "mutatingwebhookconfigurations"};
inline constexpr Resource kValidatingWebhooks{kAdmissionRoot, "validatingwebhookconfigurations"};

inline constexpr std::string_view kKueueRoot = "/apis/kueue.x-k8s.io/v1beta2";
inline constexpr Resource kWorkloads{kKueueRoot, "workloads"};
inline constexpr Resource kLocalQueues{kKueueRoot, "localqueues"};
inline constexpr Resource kClusterQueues{kKueueRoot, "clusterqueues"};
inline constexpr Resource kCohorts{kKueueRoot, "cohorts"};
inline constexpr Resource kResourceFlavors{kKueueRoot, "resourceflavors"};
inline constexpr Resource kWorkloadPriorityClasses{kKueueRoot, "workloadpriorityclasses"};

constexpr Resource JobResource(const api::JobKind& kind) { return {kind.api_path, kind.plural}; }
// The label selector for the kind's objects among those of its resource.
std::string JobSelector(const api::JobKind& kind);

}  // namespace kube
