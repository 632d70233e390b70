#include "webhook/defaults.h"

#include "api/names.h"
#include "jobs/registry.h"
#include "quota/namespace_policy.h"

namespace webhook {

Defaults DefaultsIn(std::string_view ns, const api::Settings& settings,
                    const api::QueueConfig& queue_config) {
  const api::NamespacePolicy& policy = queue_config.Namespace(ns);
  return {.has_queue = settings.manage_jobs_without_queue_name ||
                       queue_config.FindLocalQueue(ns, names::kDefaultQueue) != nullptr,
          .plan = quota::InNamespace(jobs::OptionsAtSubmission(settings), policy),
          .priority_class = quota::DefaultPriorityClass(policy),
          .observed = policy.Observed()};
}

}  // namespace webhook
