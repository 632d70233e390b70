#include "kube/elector.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "kube/alarm.h"
#include "kube/cache.h"
#include "telemetry/log.h"
#include "telemetry/metrics.h"

namespace kube {
namespace {

using namespace std::chrono_literals;

const telemetry::Gauge kLeader("leader", "1 while this replica holds the Lease and reconciles.");

class Elector {
 public:
  Elector(Client& client, const Lease::Options& options, const Lead& lead)
      : client_(client),
        options_(options),
        lead_(lead),
        // A call that hangs must leave time for another before the term ends.
        impatient_(client.Impatient(Lease::Duration(options.duration) / 3)),
        lease_(*impatient_, options),
        watch_(client, {.resource = kLeases,
                        .ns = options.ns,
                        .field_selector = "metadata.name=" + options.name,
                        .decode = DecodeLease,
                        .on_change = [this](const auto& change) { Hear(change); }}) {}

  void Run(const std::stop_token& stop) {
    watch_.Start();
    Lease::Duration due = options_.now();
    while (!stop.stop_requested()) {
      if (!lease_.Held()) EndTerm();
      if (News() || options_.now() >= due) {
        const Lease::Duration wait = lease_.Step();
        due = options_.now() + wait;
      }
      if (lease_.Held()) {
        BeginTerm();
      } else {
        EndTerm();
      }
      alarm_.Sleep(due - options_.now(), stop);
    }
    EndTerm();
    lease_.Release();
  }

 private:
  void Hear(const Cache<LeaseRecord>::Change& change) {
    const std::scoped_lock lock(mutex_);
    news_ = change;
    alarm_.Ring();
  }

  bool News() {
    const std::scoped_lock lock(mutex_);
    const auto news = std::exchange(news_, std::nullopt);
    return news && lease_.Observe(*news->after, news->removed);
  }

  void BeginTerm() {
    if (term_.joinable()) return;
    telemetry::Info("Started leading", {{"identity", options_.identity}});
    kLeader.Set({}, 1);
    term_ = std::jthread([this, vacant_since = lease_.VacantSince()](const std::stop_token& over) {
      lead_(*client_.Guarded([this, over] { return !over.stop_requested() && lease_.Held(); }),
            vacant_since, over);
    });
  }

  void EndTerm() {
    if (!term_.joinable()) return;
    kLeader.Set({}, 0);
    term_ = {};
    telemetry::Info("Stopped leading", {{"identity", options_.identity}});
  }

  Client& client_;
  const Lease::Options& options_;
  const Lead& lead_;
  const std::unique_ptr<Client> impatient_;
  Lease lease_;
  Alarm alarm_;
  std::mutex mutex_;
  std::optional<Cache<LeaseRecord>::Change> news_;
  Cache<LeaseRecord> watch_;
  std::jthread term_;
};

// The gauge is served from the start, not only once this replica stands for election.
const bool kLeaderDeclared = (kLeader.Set({}, 0), true);

}  // namespace

void RunElection(Client& client, const Lease::Options& options, const Lead& lead,
                 const std::stop_token& stop) {
  Elector(client, options, lead).Run(stop);
}

}  // namespace kube
