// Taking, renewing and releasing a Lease. It has no thread of its own: see Elector.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "api/meta.h"
#include "kube/client.h"

namespace kube {

struct LeaseRecord {
  api::Meta meta;        // No version: the Lease does not exist.
  std::string metadata;  // As JSON, so that a write keeps others' labels.
  std::string holder;
  std::string acquired;
  std::optional<api::Time> renewed;
  std::chrono::seconds duration{};
  std::int64_t transitions = 0;
};

LeaseRecord DecodeLease(api::Json object);

// The time since boot. Unlike steady_clock, it runs on while the machine is suspended.
std::chrono::milliseconds TimeSinceBoot();

// One thread drives it. Any thread may call Held().
class Lease {
 public:
  using Duration = std::chrono::milliseconds;

  struct Options {
    std::string ns;
    std::string name;
    std::string identity;  // Of this process alone.
    // Optional. A holder whose identity starts with this is known to have stopped for good.
    std::string dead_prefix;
    std::chrono::seconds duration{15};
    std::function<Duration()> now = TimeSinceBoot;
  };

  Lease(Client& client, Options options) : client_(client), options_(std::move(options)) {}

  // True for two thirds of the duration after a renewal was sent, which ends well before anyone
  // else may take over.
  [[nodiscard]] bool Held() const { return options_.now() < held_until_.load(); }

  // Renews, takes over or waits. Returns the time until the next step.
  Duration Step();
  // News from a watch, which may lag. Returns whether to step now.
  bool Observe(const LeaseRecord& record, bool removed);
  void Release();
  // When the holder before us was last heard of, by its own clock.
  [[nodiscard]] std::optional<api::Time> VacantSince() const { return vacant_since_; }

 private:
  [[nodiscard]] bool Ours() const { return record_ && record_->holder == options_.identity; }
  [[nodiscard]] Duration RetryPeriod() const { return Duration(options_.duration) * 2 / 15; }
  [[nodiscard]] Duration UntilFree() const;
  bool Read();
  void Note(LeaseRecord record);
  void NoteRemoval();
  Reply Write(const std::string& holder, std::chrono::seconds duration);

  Client& client_;
  const Options options_;
  std::optional<LeaseRecord> record_;
  std::optional<api::Time> vacant_since_;
  bool doubted_ = true;  // The record must be read before the next write.
  Duration changed_at_{};
  std::atomic<Duration> held_until_ = Duration::min();
};

}  // namespace kube
