// One application goes through 50,000 executors, 500 at a time and 50 a second. The writer and the
// tally are real; the API server and the clock are not.
#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <ctime>

#include "../unit/status/world.h"

namespace {

using namespace std::chrono_literals;
using status_test::Executor;

constexpr int kExecutors = 50'000;
constexpr int kAtOnce = 500;
constexpr int kPerStep = 5;

std::size_t HeapKiB() { return static_cast<std::size_t>(mallinfo().uordblks) / 1024; }

bool Report(std::string_view what, const std::string& figure, bool met) {
  fmt::println("{:<34}{}{}", what, figure, met ? "" : "  MISSED");
  return met;
}

bool Run() {
  status_test::World world;
  world.settings.executor_state = true;
  world.writes.reserve(kExecutors);
  std::size_t early_heap = 0;
  std::size_t largest = 0;
  int wrong = 0;
  for (int id = 1; id <= kExecutors; ++id) {
    world.Put(Executor(id));
    if (id > kAtOnce) world.Remove(Executor(id - kAtOnce, api::Phase::kSucceeded));
    if (id % kPerStep != 0) continue;
    const std::size_t writes = world.writes.size();
    world.Run(100ms);
    const status::Fields& recorded = world.Recorded();
    const int live = std::min(id, kAtOnce);
    const bool exact = recorded.active == live && recorded.ready == live && recorded.max_id == id;
    if (world.writes.size() > writes && !exact) ++wrong;
    largest = std::max(largest, world.Bytes());
    if (id == kExecutors / 10) early_heap = HeapKiB();
  }
  const std::size_t late_heap = HeapKiB();
  world.Run(10s);
  if (world.Recorded().max_id != kExecutors) ++wrong;

  std::chrono::duration<double> closest = 1h;
  for (std::size_t i = 1; i < world.writes.size(); ++i) {
    closest = std::min<decltype(closest)>(closest, world.writes[i] - world.writes[i - 1]);
  }
  bool met = Report("heap after 5,000 and 50,000", fmt::format("{}, {} KiB", early_heap, late_heap),
                    late_heap <= early_heap * 11 / 10);
  met &= Report("largest object", fmt::format("{} bytes", largest), largest < 64'000);
  met &=
      Report("writes", fmt::format("{}, at least {} s apart", world.writes.size(), closest.count()),
             closest >= 3s);
  met &= Report("writes with a wrong count", std::to_string(wrong), wrong == 0);
  Report("CPU time", fmt::format("{:.1f} s", static_cast<double>(std::clock()) / CLOCKS_PER_SEC),
         true);
  return met;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): ending the run is right.
  return Run() ? 0 : 1;
}
