#include "kube/lease.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "api/json_writer.h"
#include "kube/encoding.h"
#include "kube/paths.h"
#include "telemetry/log.h"

namespace kube {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;

// Lets the writes that a dead holder had already sent land before we act.
constexpr Lease::Duration kDeadHolderGrace = 1s;

}  // namespace

LeaseRecord DecodeLease(api::Json object) {
  const api::Json spec = object["spec"];
  const auto number = [&](std::string_view key) {
    return std::clamp<std::int64_t>(spec[key].Integer().value_or(0), 0, 2'000'000'000);
  };
  return {.meta = api::DecodeMeta(object),
          .metadata = object["metadata"].Dump(),
          .holder = spec["holderIdentity"].String(),
          .acquired = spec["acquireTime"].String(),
          .renewed = api::ParseTime(spec["renewTime"].Text()),
          .duration = std::chrono::seconds(number("leaseDurationSeconds")),
          .transitions = number("leaseTransitions")};
}

std::chrono::milliseconds TimeSinceBoot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::milliseconds(time.tv_nsec / 1'000'000);
}

Lease::Duration Lease::Step() {
  for (int round = 0; round < 2; ++round) {
    if (doubted_ && !Read()) break;
    if (const Duration wait = UntilFree(); wait > 0ms) return wait;
    const Duration sent = options_.now();
    const Reply reply = Write(options_.identity, options_.duration);
    if (reply) {
      if (!Held()) vacant_since_ = record_ ? record_->renewed : std::nullopt;
      Note(DecodeLease(reply->Root()));
      held_until_ = sent + Duration(options_.duration) * 2 / 3;
      return RetryPeriod();
    }
    doubted_ = true;
    if (!reply.error().Conflict() && !reply.error().NotFound()) {
      telemetry::Warn("Could not write the Lease", {{"error", reply.error().message}});
      break;
    }
  }
  return RetryPeriod() / 2;
}

bool Lease::Observe(const LeaseRecord& record, bool removed) {
  // A lagging watch must not unseat us, so the next write finds out.
  if (Ours()) return removed || record.holder != options_.identity;
  if (removed) {
    NoteRemoval();
  } else {
    Note(record);
  }
  return true;
}

void Lease::Release() {
  held_until_ = Duration::min();
  for (int round = 0; round < 2; ++round) {
    if ((doubted_ && !Read()) || !Ours() || record_->meta.version.empty()) return;
    doubted_ = true;
    if (Write("", 1s)) return;
  }
}

// Timed on our own clock from when we saw the record change, since clocks disagree.
Lease::Duration Lease::UntilFree() const {
  if (record_->holder.empty() || Ours()) return 0ms;
  const bool dead =
      !options_.dead_prefix.empty() && record_->holder.starts_with(options_.dead_prefix);
  return changed_at_ + (dead ? kDeadHolderGrace : record_->duration) - options_.now();
}

bool Lease::Read() {
  const Reply reply = client_.Get(kLeases.Object(options_.ns, options_.name));
  if (reply) {
    Note(DecodeLease(reply->Root()));
  } else if (reply.error().NotFound()) {
    NoteRemoval();
  } else {
    telemetry::Warn("Could not read the Lease", {{"error", reply.error().message}});
    return false;
  }
  doubted_ = false;
  return true;
}

void Lease::Note(LeaseRecord record) {
  if (!record_ || record_->meta.version != record.meta.version) changed_at_ = options_.now();
  record_ = std::move(record);
  if (!Ours()) held_until_ = Duration::min();
}

// The holder of a deleted Lease may not know yet, so it keeps its term.
void Lease::NoteRemoval() {
  LeaseRecord record = record_.value_or(LeaseRecord());
  record.meta = {};
  record.duration = std::min(record.duration, options_.duration);
  record.metadata = api::Dump(json{{"name", options_.name}});
  Note(std::move(record));
}

Reply Lease::Write(const std::string& holder, std::chrono::seconds duration) {
  const std::string now = FormatMicroTime(std::chrono::system_clock::now());
  const bool exists = !record_->meta.version.empty();
  const std::string body = api::Dump(
      json{{"apiVersion", "coordination.k8s.io/v1"},
           {"kind", "Lease"},
           {"metadata", json::parse(record_->metadata)},
           {"spec",
            {{"holderIdentity", holder},
             {"leaseDurationSeconds", duration.count()},
             {"acquireTime", Ours() && !record_->acquired.empty() ? record_->acquired : now},
             {"renewTime", now},
             {"leaseTransitions", record_->transitions + (exists && !Ours() ? 1 : 0)}}}});
  return exists ? client_.Replace(kLeases.Object(options_.ns, options_.name), body)
                : client_.Create(kLeases.Collection(options_.ns), body);
}

}  // namespace kube
