#include "kube/work_queue.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "telemetry/log.h"
#include "telemetry/metrics.h"

namespace kube {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kFirstRetry = 5ms;
constexpr std::chrono::milliseconds kLongestRetry = 30s;
constexpr std::chrono::milliseconds kLongestDelay = std::chrono::years(10);

const telemetry::Gauge kDepth("work_queue_depth", "Keys that wait for a worker.");
const telemetry::Counter kRuns("reconciles_total", "Keys worked on, by outcome.");
const telemetry::Histogram kDuration("reconcile_duration_seconds", "Time of the work on one key.",
                                     0.0001, 30);

}  // namespace

class WorkQueue::State {
 public:
  State(std::string name, Work work) : name_(std::move(name)), work_(std::move(work)) {
    kDepth.Set(labels_, 0);
  }

  void Start(int threads) {
    const std::scoped_lock lock(mutex_);
    for (int i = 0; i < threads && !stopped_; ++i) threads_.emplace_back([this] { Serve(); });
  }

  void Stop() {
    std::vector<std::jthread> threads;  // Joined once the lock is released.
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(stopped_, true)) kDepth.Set(labels_, 0);
    threads.swap(threads_);
    changed_.notify_all();
  }

  void Add(const std::string& key, std::chrono::milliseconds delay) {
    const std::scoped_lock lock(mutex_);
    if (!stopped_) Schedule(*keys_.try_emplace(key).first, delay);
  }

 private:
  struct Status {
    bool wanted = false;  // In `ready_`, or due to join it when the running work ends.
    bool running = false;
    std::optional<Clock::time_point> due;
    std::chrono::milliseconds retry{};
  };
  using Key = std::pair<const std::string, Status>;

  void Schedule(Key& key, std::chrono::milliseconds delay) {
    Status& status = key.second;
    if (delay <= 0ms) {
      if (!std::exchange(status.wanted, true) && !status.running) Enqueue(key);
      return;
    }
    const auto due = Clock::now() + std::min(delay, kLongestDelay);
    if (status.due && *status.due <= due) return;
    if (status.due) timers_.erase({*status.due, &key});
    status.due = due;
    const auto timer = timers_.emplace(due, &key).first;
    if (timer == timers_.begin()) changed_.notify_all();
  }

  // At the back, so that a key that always has more to do takes turns with the others.
  void Enqueue(Key& key) {
    ready_.push_back(&key);
    kDepth.Set(labels_, static_cast<double>(ready_.size()));
    changed_.notify_one();
  }

  Key* Take(std::unique_lock<std::mutex>& lock) {
    while (!stopped_) {
      while (!timers_.empty() && timers_.begin()->first <= Clock::now()) {
        Key& key = *timers_.extract(timers_.begin()).value().second;
        key.second.due.reset();
        Schedule(key, 0ms);
      }
      if (!ready_.empty()) {
        Key* key = ready_.front();
        ready_.pop_front();
        kDepth.Set(labels_, static_cast<double>(ready_.size()));
        return key;
      }
      if (timers_.empty()) {
        changed_.wait(lock);
      } else {
        changed_.wait_until(lock, Clock::time_point(timers_.begin()->first));
      }
    }
    return nullptr;
  }

  void Serve() {
    std::unique_lock lock(mutex_);
    while (Key* key = Take(lock)) {
      Status& status = key->second;
      status.wanted = false;
      status.running = true;
      lock.unlock();
      const Outcome outcome = Run(key->first);
      lock.lock();
      if (stopped_) return;
      status.running = false;
      if (status.wanted) Enqueue(*key);
      status.retry =
          outcome.failed ? std::clamp(status.retry * 2, kFirstRetry, kLongestRetry) : 0ms;
      if (outcome.failed) Schedule(*key, status.retry);
      if (outcome.again_after) Schedule(*key, *outcome.again_after);
      if (!status.wanted && !status.due) keys_.erase(keys_.find(key->first));
    }
  }

  [[nodiscard]] Outcome Run(const std::string& key) const {
    const auto start = Clock::now();
    Outcome outcome{.failed = true};
    try {
      outcome = work_(key);
    } catch (const std::exception& error) {
      // One bad object must not end the process for everyone.
      telemetry::Error("Work on a key threw", {{"key", key}, {"error", error.what()}});
    }
    kDuration.Observe(labels_, std::chrono::duration<double>(Clock::now() - start).count());
    kRuns.Add({{"queue", name_}, {"outcome", outcome.failed ? "failed" : "ok"}});
    return outcome;
  }

  const std::string name_;
  const telemetry::Labels labels_{{"queue", name_}};
  const Work work_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unordered_map<std::string, Status> keys_;
  std::deque<Key*> ready_;
  std::set<std::pair<Clock::time_point, Key*>> timers_;
  bool stopped_ = false;
  std::vector<std::jthread> threads_;
};

WorkQueue::WorkQueue(std::string name, Work work)
    : state_(std::make_unique<State>(std::move(name), std::move(work))) {}

WorkQueue::~WorkQueue() { Stop(); }

void WorkQueue::Start(int threads) { state_->Start(threads); }
void WorkQueue::Stop() { state_->Stop(); }
void WorkQueue::Add(const std::string& key) { state_->Add(key, 0ms); }
void WorkQueue::AddAfter(const std::string& key, std::chrono::milliseconds delay) {
  state_->Add(key, delay);
}

}  // namespace kube
