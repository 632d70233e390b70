#include "certs/registration.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "api/json_writer.h"
#include "kube/encoding.h"
#include "kube/kubeconfig.h"

namespace certs {

Registration DecodeRegistration(api::Json configuration) {
  Registration registration{.version = configuration["metadata"]["resourceVersion"].String()};
  for (const api::Json webhook : configuration["webhooks"].Items()) {
    const api::Json client = webhook["clientConfig"];
    Hook hook{.name = webhook["name"].String(),
              .bundle = kube::ReadCertificates(
                  kube::DecodeBase64(client["caBundle"].Text()).value_or(""))};
    if (const api::Json service = client["service"]) {
      hook.host = fmt::format("{}.{}.svc", service["name"].Text(), service["namespace"].Text());
      hook.path = service["path"].Text();
    } else if (const auto url = kube::ParseUrl(client["url"].Text())) {
      hook.host = url->host;
      hook.origin = url->Origin();
      hook.path = url->path;
    }
    registration.hooks.push_back(std::move(hook));
  }
  return registration;
}

Bundle MergeBundle(const Bundle& present, const Bundle& needed, std::size_t spare, api::Time now) {
  Bundle merged;
  for (const Certificate& certificate : present | std::views::reverse) {
    if (!Contains(needed, certificate)) {
      if (spare == 0 || NotAfter(certificate) <= now) continue;
      --spare;
    }
    merged.push_back(certificate);
  }
  std::ranges::reverse(merged);
  for (const Certificate& certificate : needed) {
    if (!Contains(merged, certificate)) merged.push_back(certificate);
  }
  return merged;
}

std::string MakePatch(const Registration& present, const Registration& wanted) {
  nlohmann::json patch = nlohmann::json::array();
  // Setting the version gives a 409 where a "test" would give a 422.
  patch.push_back(
      {{"op", "replace"}, {"path", "/metadata/resourceVersion"}, {"value", present.version}});
  for (std::size_t i = 0; i < present.hooks.size(); ++i) {
    const auto set = [&](std::string_view field, std::string_view value) {
      const std::string path = fmt::format("/webhooks/{}/clientConfig/{}", i, field);
      patch.push_back({{"op", "add"}, {"path", path}, {"value", value}});
    };
    const Hook& hook = wanted.hooks[i];
    if (!std::ranges::equal(hook.bundle, present.hooks[i].bundle, Same)) {
      set("caBundle", kube::EncodeBase64(kube::ToPem(hook.bundle)));
    }
    if (hook.path != present.hooks[i].path) {
      set(hook.origin.empty() ? "service/path" : "url", hook.origin + hook.path);
    }
  }
  return patch.size() > 1 ? api::Dump(patch) : "";
}

}  // namespace certs
