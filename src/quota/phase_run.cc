#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "api/names.h"
#include "api/strings.h"
#include "quota/driver.h"
#include "quota/growth.h"
#include "quota/overdraft.h"
#include "quota/phases.h"
#include "quota/wishes.h"

namespace quota {
namespace {

using api::Role;

// Keeps a pass short, so that one enormous job cannot hold a worker thread.
constexpr std::int64_t kMostReleases = 100;
// Spark creates ten pods a second.
constexpr std::int64_t kBatch = 10;
constexpr api::Duration kTimeToReplace = std::chrono::seconds(3);
// After this long, a driver that asks for no executor is at work without them.
constexpr api::Duration kWorksAlone = std::chrono::minutes(1);

// Ends a base whose flavors or checks contradict its pods, as Kueue does for a Job.
bool FailIfContradictory(Pass& pass) {
  const WorkloadPtr& base = pass.attempt.base;
  const PodPtr& driver = pass.attempt.driver;
  if (!driver || !driver->gated || !pass.attempt.Released().empty()) return false;
  for (const api::PodSet& pod_set : base->pod_sets) {
    if (!pod_set.assignment) continue;
    const auto update = UpdateFor(*pass.snapshot.catalog, *base, pod_set);
    if (!update && !update.error().lasting) {
      pass.Explain({.reason = "Waiting", .message = update.error().message, .warning = true});
      return true;
    }
    const auto conflict = !update ? update.error().message
                          : &pod_set == base->Find(Role::kDriver)
                              ? FindConflict(*update, driver->sized->shape, driver->gated.get())
                              : FindConflict(*update, pod_set.sized->shape);
    if (!conflict) continue;
    Note note{.reason = "FailedToStart",
              .message = fmt::format("The {} cannot start on Workload {}: {}; change the pod, the "
                                     "flavor or the admission check, and submit the job again",
                                     pod_set.name, base->meta.name, *conflict),
              .warning = true};
    api::Workload after = *base;
    after.Set("Finished", true, note.reason, note.message, pass.now);
    if (base->Ours()) pass.Write(SetWorkloadStatus{.before = base, .after = std::move(after)});
    pass.Explain(std::move(note));
    return true;
  }
  return false;
}

class Running {
 public:
  explicit Running(Pass& pass)
      : pass_(pass),
        base_(*pass.attempt.base),
        elastic_(pass.report.mode == Mode::kElastic),
        waited_(std::exchange(pass.memory.waiting, std::set<std::string>())) {}

  void Run() {
    SettleDriver();
    SettleExecutors();
    const std::string why = Ask(pass_, needs_);
    Explain(why);
    ReportReadiness();
  }

 private:
  void SettleDriver() {
    Seating seating = Seat(pass_.snapshot, pass_.attempt, Role::kDriver);
    const std::vector<PodPtr> wishes = ReviewResizes(pass_, Role::kDriver);
    for (const PodPtr& pod : SettleUnseated(pass_, seating, Role::kDriver)) {
      AddNeed(needs_, Role::kDriver, pod->sized);
    }
    for (const PodPtr& pod : seating.waiting) {
      Pool* pool = seating.FindRoom(*pod);
      if (pool == nullptr) {
        AddNeed(needs_, Role::kDriver, pod->sized);
        continue;
      }
      Release(pass_, *pool, pod,
              Note{.reason = "Started",
                   .message = fmt::format("Admitted by ClusterQueue {}; released pod {}",
                                          base_.cluster_queue, pod->meta.name)});
    }
    Append(ServeWishes(pass_, seating, wishes));
    GiveBack(pass_, seating, pass_.settings.linger);
  }

  void SettleExecutors() {
    Seating seating = Seat(pass_.snapshot, pass_.attempt, Role::kExecutor);
    const std::vector<PodPtr> wishes = ReviewResizes(pass_, Role::kExecutor);
    const std::vector<PodPtr> overdrawn = SettleUnseated(pass_, seating, Role::kExecutor);
    // A job with no executor at all is never held back, or it could make no progress.
    held_back_ = elastic_ && seating.seated > 0 && UsesStarvedQuota();
    const bool wishes_first = pass_.settings.resize_before_executors;

    std::vector<Need> for_wishes;
    const bool serve_early = wishes_first || held_back_;
    if (serve_early) for_wishes = ServeWishes(pass_, seating, wishes);
    // Given back before anything is released, spare room reaches the job that has waited.
    if (held_back_) GiveBack(pass_, seating, api::Duration::zero());
    const std::vector<PodPtr> left = ReleaseWaiting(seating);
    if (!serve_early) for_wishes = ServeWishes(pass_, seating, wishes);
    if (!held_back_) GiveBack(pass_, seating, pass_.settings.linger);
    released_ = seating.seated + std::ssize(seating.unseated);

    // Only elastic jobs get more executors than planned. The others may need larger ones.
    const api::PodSet* planned = base_.Find(Role::kExecutor);
    std::int64_t allowed =
        elastic_ ? INT32_MAX : (planned == nullptr ? 0 : planned->count) - seating.seated;
    const auto ask_for = [&](const std::vector<PodPtr>& pods) {
      const std::int64_t count = std::clamp<std::int64_t>(allowed, 0, std::ssize(pods));
      for (const PodPtr& pod : std::span(pods).first(static_cast<std::size_t>(count))) {
        AddNeed(needs_, Role::kExecutor, pod->sized);
      }
      allowed -= count;
      return count;
    };
    ask_for(overdrawn);
    beyond_plan_ = !left.empty() && allowed <= 0;
    behind_wishes_ = wishes_first && !for_wishes.empty();
    const std::int64_t asked = held_back_ || behind_wishes_ ? 0 : ask_for(WithReplaced(left));
    if (asked == 0) Append(for_wishes);
  }

  [[nodiscard]] bool UsesStarvedQuota() const {
    const auto& starved = pass_.snapshot.starved;
    const auto uses = [&starved](const WorkloadPtr& each) { return UsesStarved(*starved, *each); };
    return starved &&
           (uses(pass_.attempt.base) || std::ranges::any_of(pass_.attempt.increments, uses));
  }

  // Spark may have written off an executor that waited this long, and would refuse it if it
  // started.
  [[nodiscard]] bool MayBeWrittenOff(const api::Pod& pod) {
    const auto seconds =
        api::ParseCount<std::int32_t>(base_.Annotation(names::kWriteOffAnnotation));
    // One that finds room at first sight is new, whatever the clocks say.
    if (!seconds || pod.owner_uid.empty()) return false;
    const api::Time old_at = std::max(pod.meta.created + std::chrono::seconds(*seconds), pass_.now);
    if (!waited_ || waited_->contains(pod.meta.uid)) return pass_.Reached(old_at);
    pass_.Reached(std::max(old_at, pass_.now + kTimeToReplace));
    return false;
  }

  // Returns the pods that found no room.
  std::vector<PodPtr> ReleaseWaiting(Seating& seating) {
    const PodPtr& driver = pass_.attempt.driver;
    // Workers that start before their master give up on it.
    if (!driver || !driver->Released() || driver->meta.terminating) return {};
    std::vector<PodPtr> left;
    std::vector<PodPtr> doubtful;
    std::int64_t releases = 0;
    for (const PodPtr& pod : seating.waiting) {
      pass_.memory.waiting->insert(pod->meta.uid);
      Pool* pool = seating.unseated.empty() ? seating.FindRoom(*pod) : nullptr;
      if (MayBeWrittenOff(*pod)) {
        doubtful.push_back(pod);
      } else if (pool == nullptr) {
        left.push_back(pod);
      } else if (++seating.seated; ++releases <= kMostReleases) {
        Release(pass_, *pool, pod);
      } else {
        pool->room -= pool->Seat(pod->Charge());  // Its turn comes in the next pass.
      }
    }
    const auto has_room = [&seating](const PodPtr& pod) {
      return seating.FindRoom(*pod) != nullptr;
    };
    if (seating.unseated.empty() && std::ranges::any_of(doubtful, has_room)) {
      Replace(doubtful);
    } else {
      // Only young pods prove demand. A few are enough, so a long wait costs few writes.
      const std::int64_t unproven =
          std::min(std::max<std::int64_t>(kBatch, pass_.settings.increment_size) - std::ssize(left),
                   std::ssize(doubtful));
      if (unproven > 0 && pass_.Reached(pass_.memory.replaced_by)) {
        pass_.memory.replaced.assign(doubtful.begin(), doubtful.begin() + unproven);
        pass_.memory.replaced_by = pass_.now + kTimeToReplace;
        pass_.memory.demand = std::ssize(left) + std::ssize(doubtful);
        Replace(pass_.memory.replaced);
      }
      left.insert(left.end(), doubtful.begin(), doubtful.end());
    }
    waiting_ = std::ssize(left);
    return left;
  }

  // Keeps the request, and its place in the queue, while Spark may be creating pods again.
  std::vector<PodPtr> WithReplaced(std::vector<PodPtr> pods) {
    std::vector<PodPtr>& replaced = pass_.memory.replaced;
    if (!replaced.empty() && pass_.Reached(pass_.memory.replaced_by)) replaced.clear();
    for (const PodPtr& pod : replaced) {
      if (std::ssize(pods) < pass_.memory.demand) pods.push_back(pod);
    }
    return pods;
  }

  // The room lingers while Spark creates again those that it still wants.
  void Replace(const std::vector<PodPtr>& pods) {
    std::optional note = Note{
        .reason = "ExecutorsReplaced",
        .message = fmt::format("Deleting {} that waited so long that Spark may have written them "
                               "off; it creates again those it still wants",
                               pass_.Count(std::ssize(pods)))};
    for (const PodPtr& pod : pods) pass_.Delete(pod, std::exchange(note, std::nullopt));
  }

  void Append(const std::vector<Need>& more) {
    needs_.insert(needs_.end(), more.begin(), more.end());
  }

  void Explain(std::string why) {
    if (waiting_ == 0) {
      if (!why.empty() && pass_.report.why.empty())
        pass_.report.why = "Waits for more quota: " + why;
      const PodPtr& driver = pass_.attempt.driver;
      if (why.empty() || !driver || !driver->gated) return;
      return pass_.Explain(
          {.reason = "Waiting",
           .message = fmt::format(
               "Pod {} needs {}, which is more than Workload {} holds for it: {}",
               driver->meta.name, api::ToString(driver->Charge()), base_.meta.name, why)});
    }
    if (beyond_plan_) {
      // Mostly a replacement that waits a moment for the pod before it to go.
      if (!pass_.HasLasted("beyond plan", std::chrono::seconds(2))) return;
      why = fmt::format("mode {} holds no more than it planned",
                        ModeName(pass_.report.mode.value_or(Mode::kFixed)));
    } else if (held_back_) {
      why = "growth is held back for a job that has waited long in this queue";
    } else if (behind_wishes_) {
      why = "a resize is served first";
    }
    if (why.empty()) return;
    pass_.Explain({.reason = "ExecutorsWaiting",
                   .message = fmt::format("Wants {}, holds quota for {}, and {} wait: {}",
                                          pass_.Count(pass_.report.wanted), pass_.report.granted,
                                          waiting_, why)});
  }

  [[nodiscard]] bool PodsAreReady() {
    const PodPtr& driver = pass_.attempt.driver;
    if (!driver || !driver->Released() || !driver->ready) return false;
    // False in a stalemate, so that Kueue's timeout breaks it.
    if (waiting_ > 0 && released_ == 0 && base_.Find(Role::kExecutor) != nullptr) return false;
    const std::int32_t threshold =
        api::ParseCount<std::int32_t>(base_.Annotation(names::kReadyExecutorsAnnotation))
            .value_or(0);
    // A driver that was created before an edit keeps its old conf.
    if (pass_.report.ready >= std::min(threshold, driver->asks_for.value_or(threshold)))
      return true;
    // It lacks nothing that it has asked for: its executors have ended, or it has made none yet.
    return pass_.report.ready == pass_.report.wanted &&
           (base_.Is("PodsReady") || pass_.Reached(driver->ready_since + kWorksAlone));
  }

  void ReportReadiness() {
    // Under blockAdmission an increment that is not ready would halt every queue.
    for (const WorkloadPtr& increment : pass_.attempt.increments) {
      if (!increment->Usable() || increment->Is("PodsReady") || increment->pod_sets.empty())
        continue;
      api::Workload after = *increment;
      after.Set("PodsReady", true, "Started", "Readiness is judged on the base", pass_.now);
      pass_.Write(SetWorkloadStatus{.before = increment, .after = std::move(after)},
                  Note{.reason = "QuotaGranted",
                       .message = fmt::format("Workload {} adds {}", increment->meta.name,
                                              api::ToString(increment->Total()))});
    }
    if (!base_.Ours()) return;

    const api::Condition* before = base_.Find("PodsReady");
    const bool ready = PodsAreReady();
    if (before != nullptr && (before->status == "True") == ready) return;
    const bool has_started = before != nullptr && before->reason != "WaitForStart";
    api::Workload after = base_;
    if (ready) {
      after.Set("PodsReady", true, has_started ? "Recovered" : "Started",
                "The job has the ready pods that it needs", pass_.now);
    } else {
      after.Set("PodsReady", false, has_started ? "WaitForRecovery" : "WaitForStart",
                "The job lacks ready pods that it needs", pass_.now);
    }
    pass_.Write(SetWorkloadStatus{.before = pass_.attempt.base, .after = std::move(after)});
  }

  Pass& pass_;
  const api::Workload& base_;
  const bool elastic_;
  const std::optional<std::set<std::string>> waited_;
  std::vector<Need> needs_;
  std::int64_t waiting_ = 0;
  std::int64_t released_ = 0;
  bool held_back_ = false;
  bool beyond_plan_ = false;
  bool behind_wishes_ = false;
};

}  // namespace

void Run(Pass& pass) {
  pass.report.state = State::kRunning;
  if (FailIfContradictory(pass)) return;
  WatchDriverStart(pass);
  Running(pass).Run();
  FollowJob(pass);
  Inherit(pass);
}

}  // namespace quota
