// One application, its pods and a clock, behind the real StatusWriter.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "control/status/writer.h"

namespace status_test {

api::JsonDocument Parse(std::string text);
// By an independent implementation. Each throws if the patch does not apply, and sorts the keys.
std::string ApplyJsonPatch(const std::string& text, const std::string& patch);
std::string ApplyMergePatch(const std::string& text, const std::string& patch);
std::string Sorted(const std::string& text);

// Of the first attempt of team-a/etl, and owned by the pod with the uid "driver".
api::Pod Executor(std::int64_t id, api::Phase phase = api::Phase::kRunning);

class World : public kube::Client {
 public:
  using Instant = control::StatusWriter::Instant;

  World();

  void Put(const api::Pod& pod);
  void Remove(const api::Pod& last_seen);
  // Changes the application by a merge patch, as another writer would.
  void Edit(const std::string& patch);
  // Reconciles now, and again whenever that was asked for until `time` has passed.
  void Run(std::chrono::milliseconds time);

  [[nodiscard]] const status::Fields& Recorded() const { return application_.recorded; }
  [[nodiscard]] std::size_t Bytes() const { return object_.size(); }

  kube::Reply Patch(const std::string& path, kube::PatchType type,
                    const std::string& body) override;

  api::Settings settings;
  bool crd_keeps_fields = true;
  int writes_to_prune = 0;
  std::vector<kube::Error> failures;  // The answers to the next writes, last first.
  std::function<void()> before_write;
  Instant now;
  std::vector<Instant> writes;  // Those that landed, or may have.

 private:
  static kube::Reply Unused() { return std::unexpected(kube::Error{.status = 405}); }
  kube::Reply Get(const std::string&) override { return Unused(); }
  kube::Reply Create(const std::string&, const std::string&) override { return Unused(); }
  kube::Reply Replace(const std::string&, const std::string&) override { return Unused(); }
  kube::Reply Delete(const std::string&, std::string_view, std::string_view) override {
    return Unused();
  }
  std::expected<void, kube::Error> Stream(const std::string&,
                                          const std::function<bool(std::string)>&,
                                          std::stop_token) override {
    return {};
  }
  std::unique_ptr<Client> Guarded(std::function<bool()>) override { return nullptr; }
  std::unique_ptr<Client> Impatient(std::chrono::milliseconds) override { return nullptr; }

  std::string object_;
  int version_ = 0;
  api::Meta meta_;
  status::Application application_;
  std::map<std::string, std::shared_ptr<const api::Pod>> pods_;
  control::StatusWriter writer_;
};

}  // namespace status_test
