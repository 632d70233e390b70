// Pod templates, and what the API server would refuse in the pods made from them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/pod_shape.h"
#include "spark/findings.h"

namespace spark {

inline constexpr std::size_t kMaxContainers = 64;
inline constexpr std::size_t kMaxResources = 64;

struct PodTemplate {
  api::Json json;                          // Null if there is none.
  std::string path;                        // "spec.executorSpec.podTemplateSpec".
  std::vector<std::string> later_volumes;  // Those that an operator's webhook adds.
  bool typed = false;  // Made from a job's own fields, of which `sidecars` are its containers.

  // "<path>.spec.<member>".
  [[nodiscard]] std::string SpecPath(std::string_view member) const;
  // "<path>.spec.containers[main]".
  [[nodiscard]] std::string ContainerPath(std::string_view name, bool init = false) const;
};

// Refuses what is no quantity, what is past the limits above, and what cannot wait at a gate.
api::PodShape ReadTemplate(const PodTemplate& pod, Findings& findings);

// Refuses requests that contradict their limits or the pod's, and bad container names.
void CheckShape(const api::PodShape& shape, const PodTemplate& pod, Findings& findings);

// Warns of "500M" where "500m" was meant. `described` is `<field> is "<text>"`.
void WarnOfCpuUnit(std::string_view text, std::string_view described, Findings& findings);

bool IsDnsLabel(std::string_view text);
bool IsDnsSubdomain(std::string_view text);
bool IsLabelKey(std::string_view text);
bool IsLabelValue(std::string_view text);

}  // namespace spark
