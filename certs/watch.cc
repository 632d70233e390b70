#include "certs/watch.h"

#include <algorithm>
#include <list>

#include "kube/alarm.h"
#include "kube/cache.h"
#include "kube/files.h"

namespace certs {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A fight with another writer must not become a flood.
constexpr auto kShortestGap = 100ms;
// The kubelet swaps a mounted Secret through links, which makes reading simpler than inotify.
constexpr auto kFileCheck = 1s;

struct Signal {
  api::Meta meta;
};

std::string Files(const std::string& directory) {
  std::string all;
  if (directory.empty()) return all;
  for (const char* name : {"/tls.crt", "/tls.key", "/ca.crt"}) {
    all += kube::ReadFile(directory + name).value_or("");
  }
  return all;
}

}  // namespace

void RunKeeper(kube::Client& client, Keeper& keeper, const std::stop_token& stop) {
  kube::Alarm changed;
  std::list<kube::Cache<Signal>> watches;
  const auto watch = [&](kube::Resource resource, const std::string& ns, const std::string& name) {
    watches
        .emplace_back(client,
                      kube::Cache<Signal>::Options{
                          .resource = resource,
                          .ns = ns,
                          .field_selector = "metadata.name=" + name,
                          .decode = [](api::Json json) { return Signal{api::DecodeMeta(json)}; },
                          .on_change = [&](const auto& /*change*/) { changed.Ring(); }})
        .Start();
  };
  watch(kube::kSecrets, keeper.options().ns, kSecretName);
  watch(kube::kMutatingWebhooks, "", kConfigurationName);
  watch(kube::kValidatingWebhooks, "", kConfigurationName);

  const std::string& directory = keeper.options().directory;
  while (!stop.stop_requested()) {
    const std::string files = Files(directory);
    const auto due =
        Clock::now() +
        keeper.Step(std::chrono::floor<api::Duration>(std::chrono::system_clock::now()));
    kube::Alarm().Sleep(kShortestGap, stop);
    while (!stop.stop_requested() && Clock::now() < due && Files(directory) == files) {
      if (changed.Sleep(std::min<Clock::duration>(due - Clock::now(), kFileCheck), stop)) break;
    }
  }
}

}  // namespace certs
