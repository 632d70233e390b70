#include "cli/service.h"

#include <condition_variable>
#include <mutex>

#include "webhook/review.h"

namespace cli {

struct Service::Parts {};

Service::Service(kube::Client& /*client*/, kube::EventRecorder& /*events*/, Identity /*identity*/) {
}
Service::~Service() = default;

bool Service::Synced() const { return true; }

std::vector<webhook::Route> Service::Routes() {
  std::vector<webhook::Route> routes;
  for (const std::string path :
       {"/default-queue", "/mutate-job", "/validate-job", "/mutate-pod", "/mutate-statefulset",
        "/mutate-workload", "/validate-workload", "/validate-resize", "/mutate-status"}) {
    routes.push_back({.path = path,
                      .handle =
                          [](std::string body, bool trusted) {
                            return webhook::Answer(std::move(body), trusted,
                                                   [](const auto&) { return webhook::Verdict(); });
                          },
                      .wants_token = path == "/validate-resize"});
  }
  return routes;
}

void Service::Lead(kube::Client& /*guarded*/, std::stop_token stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop, [] { return false; });
}

}  // namespace cli
