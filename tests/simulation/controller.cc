#include "tests/simulation/controller.h"

#include <algorithm>

#include "jobs/session/session.h"
#include "quota/starvation.h"

namespace sim {

const std::string& JobOf(const quota::Change& change) {
  return std::visit(
      [](const auto& each) -> const std::string& {
        if constexpr (requires { each.pod; }) {
          return each.pod->job_name;
        } else if constexpr (requires { each.job; }) {
          return each.job->meta.name;
        } else if constexpr (requires { each.before; }) {
          return each.before->job.name;
        } else if constexpr (requires { each.workload.job; }) {
          return each.workload.job.name;
        } else {
          return each.workload->job.name;
        }
      },
      change);
}

Controller::Controller(ApiServer& server, api::QueueConfig queue_config, api::Settings settings,
                       ReconcileFunction reconcile)
    : server_(server),
      common_{.queue_config = std::make_shared<const api::QueueConfig>(std::move(queue_config)),
              .settings = std::move(settings)},
      reconcile_(std::move(reconcile)) {}

void Controller::Reconcile(const SparkJob& job) {
  const std::string& name = job.key().name;
  JobState& state = jobs_[name];
  if (std::ranges::contains(in_flight_, name, JobOf)) return;
  std::erase_if(state.unseen,
                [this](const quota::Change& change) { return server_.CacheShows(change); });
  if (!state.unseen.empty()) return;

  quota::Snapshot& snapshot = common_;
  snapshot.key = job.key();
  snapshot.job = server_.jobs.Cached(name);
  snapshot.plan = snapshot.job ? job.plan() : nullptr;
  snapshot.starved = starved_;
  snapshot.probed_executor = job.plan()->executors.sized;
  snapshot.pods.clear();
  snapshot.workloads.clear();
  std::vector<std::string> versions{snapshot.job ? snapshot.job->meta.version : "",
                                    std::to_string(sweeps_that_changed_)};
  for (const auto& [key, pod] : server_.pods.cached()) {
    if (pod->job_name == name) versions.push_back(snapshot.pods.emplace_back(pod)->meta.version);
  }
  for (const auto& [key, workload] : server_.workloads.cached()) {
    if (workload->job.name == name)
      versions.push_back(snapshot.workloads.emplace_back(workload)->meta.version);
  }
  if (auto found = session::FromPods(snapshot.pods)) {
    snapshot.probed_executor = found->plan.executors.sized;
    snapshot.job = std::make_shared<const api::Job>(std::move(found->job));
    snapshot.plan = std::make_shared<const quota::Plan>(std::move(found->plan));
  }
  if (versions == state.decided_on && (!state.wake || server_.now < *state.wake)) return;

  quota::Outcome outcome = reconcile_(snapshot, state.memory, server_.now);
  // Before it writes for a job that the cache lacks, the controller asks the API server.
  const quota::JobPtr stored = server_.jobs.Get(name);
  const std::string cached_uid = snapshot.job ? snapshot.job->meta.uid : "";
  const auto other = [&](const std::string& uid) { return !uid.empty() && uid != cached_uid; };
  const bool names_another =
      !snapshot.job || std::ranges::any_of(snapshot.workloads, other, &api::Workload::job_uid) ||
      std::ranges::any_of(snapshot.pods, [&](const auto& pod) {
        return pod->role == api::Role::kDriver && other(pod->owner_uid);
      });
  if (!outcome.actions.empty() && job.key().kind->HasDriver() && names_another &&
      cached_uid != (stored ? stored->meta.uid : ""))
    return;

  demands_.erase(job.key());
  if (outcome.demand) demands_[job.key()] = std::move(*outcome.demand);
  state = {.memory = std::move(outcome.memory),
           .report = std::move(outcome.report),
           .wake = outcome.wake};
  if (outcome.actions.empty()) state.decided_on = std::move(versions);
  for (quota::Action& action : outcome.actions) in_flight_.push_back(std::move(action.change));
}

bool Controller::Land(std::size_t index, bool reply_is_lost) {
  const bool landed = server_.Apply(in_flight_[index]);
  // As in OwnWrites, a rejected second try says nothing about a first whose reply was lost.
  jobs_[JobOf(in_flight_[index])].unseen.push_back(in_flight_[index]);
  if (!reply_is_lost) Reject(index);
  return landed;
}

void Controller::Reject(std::size_t index) {
  in_flight_.erase(in_flight_.begin() + static_cast<std::ptrdiff_t>(index));
}

void Controller::Crash() {
  jobs_.clear();
  demands_.clear();
  waiters_.clear();
  common_.shares = nullptr;
  in_flight_.clear();
  starved_ = std::make_shared<const quota::Starved>();
  server_.pods.Deliver();
  server_.workloads.Deliver();
}

std::vector<quota::WorkloadPtr> Controller::CachedWorkloads() const {
  std::vector<quota::WorkloadPtr> workloads;
  for (const auto& [name, workload] : server_.workloads.cached()) workloads.push_back(workload);
  return workloads;
}

bool Controller::SweepShares() {
  std::vector<quota::WorkloadPtr> workloads = CachedWorkloads();
  const bool due = !common_.shares || (shares_wake_ && server_.now >= *shares_wake_);
  if (!due && workloads == swept_workloads_ && demands_ == swept_demands_) return false;
  quota::SharingOutcome outcome = quota::Share(*common_.queue_config, common_.settings, workloads,
                                               demands_, waiters_, server_.now);
  swept_workloads_ = std::move(workloads);
  swept_demands_ = demands_;
  waiters_ = std::move(outcome.waiters);
  shares_wake_ = outcome.wake;
  if (common_.shares && *common_.shares == outcome.shares) return false;
  if (common_.shares) {
    for (const api::JobKey& job : quota::AffectedJobs(*common_.shares, outcome.shares, demands_))
      jobs_[job.name].decided_on.clear();
  } else {
    ++sweeps_that_changed_;
  }
  common_.shares = std::make_shared<const quota::Shares>(std::move(outcome.shares));
  return true;
}

void Controller::SweepForStarvation() {
  const std::vector<quota::WorkloadPtr> workloads = CachedWorkloads();
  quota::Starved starved = quota::FindStarved(*common_.queue_config, workloads,
                                              server_.now - common_.settings.hold_growth_after);
  if (starved == *starved_) return;
  starved_ = std::make_shared<const quota::Starved>(std::move(starved));
  ++sweeps_that_changed_;
}

std::optional<api::Time> Controller::NextWake() const {
  std::optional<api::Time> next = shares_wake_;
  for (const auto& [name, state] : jobs_) {
    if (state.wake) next = std::min(next.value_or(*state.wake), *state.wake);
  }
  return next;
}

}  // namespace sim
