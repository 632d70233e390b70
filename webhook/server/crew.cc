#include "webhook/server/crew.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

namespace webhook {
namespace {

using namespace std::chrono_literals;

constexpr auto kRound = 3ms;
constexpr auto kLongestRest = 10s;

}  // namespace

Crew::Crew(Options options)
    : options_(std::move(options)),
      foreman_([this](const std::stop_token& stop) { Oversee(stop); }) {}

Crew::~Crew() {
  foreman_ = {};
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  called_.notify_all();
  workers_.clear();
}

void Crew::Work(Worker& self) {
  while (void* task = options_.wait()) {
    ++self.steps;
    if (foreman_dozes_ && foreman_dozes_.exchange(false)) foreman_alarm_.Ring();
    options_.work(task);
    ++self.steps;
    if (awake_ > wanted_ && !Rest(self)) return;
  }
}

bool Crew::Rest(Worker& self) {
  std::unique_lock lock(mutex_);
  if (awake_ <= wanted_) return true;
  --awake_;
  ++resting_;
  called_.wait_for(lock, kLongestRest, [this] { return calls_ > 0 || stopping_; });
  if (calls_ > 0) {
    --calls_;
    return true;
  }
  --resting_;
  self.retired = true;
  return false;
}

void Crew::Oversee(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (!MakeRound()) {
      foreman_dozes_ = true;
      // Once more, for a task that began before the flag was up.
      if (!MakeRound()) foreman_alarm_.Sleep(kLongestRest, stop);
      foreman_dozes_ = false;
    }
    std::this_thread::sleep_for(kRound);
  }
}

bool Crew::MakeRound() {
  const std::scoped_lock lock(mutex_);
  workers_.remove_if([](const Worker& worker) { return worker.retired; });
  std::size_t stuck = 0;
  bool moved = false;
  for (Worker& worker : workers_) {
    const std::uint64_t steps = worker.steps;
    if (std::exchange(worker.steps_seen, steps) != steps) {
      moved = true;
    } else if (steps % 2 == 1) {
      ++stuck;
    }
  }
  // If all are stuck, more such tasks probably wait: double.
  wanted_ = std::min(options_.most, options_.awake + (stuck == awake_ ? 2 * stuck : stuck));
  while (awake_ < wanted_ && WakeOne()) ++awake_;
  return moved || stuck > 0 || awake_ < wanted_;
}

bool Crew::WakeOne() {
  if (resting_ > 0) {
    --resting_;
    ++calls_;
    called_.notify_one();
    return true;
  }
  Worker& worker = workers_.emplace_back();
  try {
    worker.thread = std::jthread([this, &worker] { Work(worker); });
  } catch (const std::system_error&) {
    workers_.pop_back();  // The system has no thread to spare. The next round tries again.
    return false;
  }
  return true;
}

}  // namespace webhook
