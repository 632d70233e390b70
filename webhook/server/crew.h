// Threads that each wait for a task and do it, with no hand-off in between.
//
// Only about one per core is awake: with more, a preempted thread would sit on its request while
// the others took all the CPU. A foreman wakes further threads in place of those that are stuck in
// a task, so a task that blocks delays the rest by a few milliseconds at most.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <thread>

#include "kube/alarm.h"

namespace webhook {

class Crew {
 public:
  struct Options {
    std::size_t awake = 1;  // Besides those that are stuck.
    std::size_t most = 1;
    // Blocks until there is a task. Null ends the thread.
    std::function<void*()> wait;
    std::function<void(void*)> work;
  };

  explicit Crew(Options options);
  // `wait` must be returning null by now.
  ~Crew();

 private:
  struct Worker {
    std::atomic<std::uint64_t> steps = 0;  // Odd during a task.
    std::uint64_t steps_seen = 0;          // By the foreman's last round.
    bool retired = false;
    std::jthread thread;
  };

  void Work(Worker& self);
  // False if the thread is to end.
  bool Rest(Worker& self);
  void Oversee(const std::stop_token& stop);
  // Returns whether anyone has worked since the last round.
  bool MakeRound();
  bool WakeOne();

  const Options options_;
  std::mutex mutex_;
  std::condition_variable called_;
  std::size_t resting_ = 0;
  std::size_t calls_ = 0;  // To resting workers, not yet answered.
  bool stopping_ = false;
  std::atomic<std::size_t> awake_ = 0;
  std::atomic<std::size_t> wanted_ = 0;
  std::atomic<bool> foreman_dozes_ = false;
  kube::Alarm foreman_alarm_;
  std::list<Worker> workers_;
  std::jthread foreman_;
};

}  // namespace webhook
