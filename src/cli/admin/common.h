// What status, doctor and uninstall share.
#pragma once

#include <expected>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "api/time.h"
#include "kube/client.h"
#include "kube/paths.h"

namespace admin {

inline constexpr int kFailed = 1;     // The command found, or left, something wrong.
inline constexpr int kCannotRun = 2;  // Bad usage, or no access to the cluster.

// The names in manifests/.
inline constexpr char kName[] = "spark-kueue";
inline constexpr char kDefaultNamespace[] = "spark-kueue-system";
inline constexpr char kSettingsName[] = "spark-kueue-settings";
inline constexpr char kSecretName[] = "spark-kueue-certs";
inline constexpr char kWebhooksName[] = "admission.spark-kueue";
inline constexpr const char* kPolicyNames[] = {"pods.spark-kueue", "attempts.spark-kueue",
                                               "workloads.spark-kueue", "dry-run.spark-kueue"};
inline constexpr char kGatePolicyName[] = "gate.spark-kueue";
// Holds the Lease from the start of a removal, so that no replica leads.
inline constexpr char kUninstaller[] = "spark-kueue-uninstall";

inline constexpr std::string_view kAdmissionRoot = "/apis/admissionregistration.k8s.io/v1";
// Kubernetes serves mutating policies as v1beta1 from 1.34, and as v1 from 1.36.
inline constexpr std::string_view kGatePolicyRoots[] = {
    kAdmissionRoot, "/apis/admissionregistration.k8s.io/v1beta1"};
inline constexpr std::string_view kRbacRoot = "/apis/rbac.authorization.k8s.io/v1";
inline constexpr kube::Resource kPolicies{kAdmissionRoot, "validatingadmissionpolicies"};
inline constexpr kube::Resource kPolicyBindings{kAdmissionRoot,
                                                "validatingadmissionpolicybindings"};
inline constexpr kube::Resource kClusterRoleBindings{kRbacRoot, "clusterrolebindings"};
inline constexpr kube::Resource kDeployments{"/apis/apps/v1", "deployments"};

using Result = std::expected<void, kube::Error>;

// A kind that the cluster does not serve has no objects.
Result ForEach(kube::Client& client, const std::string& path,
               const std::function<void(api::Json)>& on_item);

// Where spark-kueue is installed. Nothing if it is not, or the caller may not see that.
std::optional<std::string> FindInstall(kube::Client& client);

api::Time Now();

// Text from the cluster, with nothing in it that a terminal would act on.
std::string Printable(std::string_view text);

// Prints the error, and returns kCannotRun.
int CannotRun(std::string_view message);

}  // namespace admin
