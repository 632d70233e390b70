#include "control/ledger_metrics.h"

#include <algorithm>
#include <array>

namespace control {
namespace {

const telemetry::Gauge kExecutors(
    "executors",
    "Executors of queued jobs that are wanted, that quota is granted for, and that run.");
const telemetry::Gauge kHeld("quota_held",
                             "Quota that queued jobs hold, in cores, bytes or devices.");
const telemetry::Gauge kUsed("quota_used",
                             "Requests of released pods, in cores, bytes or devices.");
const telemetry::Gauge kOverdraft("overdraft_pods", "Released pods that no quota covers.");
const telemetry::Counter kOverdrafts("overdrafts_total", "Times that a job went into overdraft.");
const telemetry::Counter kResizes("resize_wishes_total", "Resize wishes, by what became of them.");
const telemetry::Histogram kGateWait("gate_wait_seconds",
                                     "Time from a pod's creation to its release.", 1, 7200);

struct ResizeOutcome {
  std::string_view reason;
  const char* label;
};
constexpr std::array<ResizeOutcome, 6> kResizeOutcomes{{{"ResizeQueued", "queued"},
                                                        {"ResizeApplied", "applied"},
                                                        {"ResizeReplaced", "replaced"},
                                                        {"ResizeCancelled", "cancelled"},
                                                        {"ResizeExpired", "expired"},
                                                        {"ResizeInfeasible", "infeasible"}}};

bool SameFigures(const quota::Report& left, const quota::Report& right) {
  const auto figures = [](const quota::Report& report) {
    return std::tie(report.state, report.queue, report.wanted, report.granted, report.running,
                    report.overdraft, report.held, report.used);
  };
  return figures(left) == figures(right);
}

}  // namespace

QueueGauges::~QueueGauges() {
  for (const auto& [series, sum] : sums_) series.first->Remove(series.second);
}

void QueueGauges::Replace(const std::string& ns, const quota::Report& before,
                          const quota::Report& after) {
  if (SameFigures(before, after)) return;
  const std::scoped_lock lock(mutex_);
  Add(ns, after, 1);
  Add(ns, before, -1);
}

void QueueGauges::Add(const std::string& ns, const quota::Report& report, int sign) {
  if (report.state == quota::State::kIdle) return;
  kOverdrafts.Add({}, 0);  // So that the first overdraft shows as a rise.
  const auto add = [&](const telemetry::Gauge& gauge, telemetry::Labels labels, std::int64_t amount,
                       double scale) {
    labels.insert({{"namespace", ns}, {"queue", report.queue}});
    const auto entry = sums_.try_emplace({&gauge, labels}).first;
    Sum& sum = entry->second;
    // Clamped, so that no sum of absurd requests can overflow.
    sum.amount += sign * std::min(amount, std::int64_t{1} << 48);
    sum.jobs += sign;
    if (sum.jobs > 0) return gauge.Set(labels, static_cast<double>(sum.amount) / scale);
    gauge.Remove(labels);
    sums_.erase(entry);
  };
  add(kExecutors, {{"state", "wanted"}}, report.wanted, 1);
  add(kExecutors, {{"state", "granted"}}, report.granted, 1);
  add(kExecutors, {{"state", "running"}}, report.running, 1);
  add(kOverdraft, {}, report.overdraft, 1);
  for (const auto& [resource, amount] : api::Max(report.held, report.used)) {
    const double scale = resource == api::kCpu ? 1000 : 1;
    add(kHeld, {{"resource", resource}}, report.held[resource], scale);
    add(kUsed, {{"resource", resource}}, report.used[resource], scale);
  }
}

void CountResize(const quota::Event& event) {
  const auto outcome = std::ranges::find(kResizeOutcomes, event.reason, &ResizeOutcome::reason);
  if (outcome != kResizeOutcomes.end()) kResizes.Add({{"outcome", outcome->label}});
}

void CountOverdraft() { kOverdrafts.Add(); }

void ObserveGateWait(const api::Pod& pod, api::Time now) {
  kGateWait.Observe({{"role", std::string(pod.job_kind->RoleName(pod.role))}},
                    std::chrono::duration<double>(now - pod.meta.created).count());
}

}  // namespace control
