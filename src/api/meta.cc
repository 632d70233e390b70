#include "api/meta.h"

namespace api {

Meta DecodeMeta(Json object) {
  const Json metadata = object["metadata"];
  return {.ns = metadata["namespace"].String(),
          .name = metadata["name"].String(),
          .uid = metadata["uid"].String(),
          .version = metadata["resourceVersion"].String(),
          .created = ParseTime(metadata["creationTimestamp"].Text()).value_or(Time()),
          .terminating = static_cast<bool>(metadata["deletionTimestamp"])};
}

Json FindPodOwner(Json object) {
  for (const Json owner : object["metadata"]["ownerReferences"].Items()) {
    if (owner["kind"].Text() == "Pod") return owner;
  }
  return {};
}

Json FindCondition(Json object, std::string_view type) {
  for (const Json condition : object["status"]["conditions"].Items()) {
    if (condition["type"].Text() == type) return condition;
  }
  return {};
}

StringMap KueueAnnotations(Json object) {
  StringMap annotations;
  for (const auto& [key, value] : object["metadata"]["annotations"].Members()) {
    if (key.contains("kueue")) annotations.emplace(key, value.Text());
  }
  return annotations;
}

}  // namespace api
