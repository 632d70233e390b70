// replay [--series | --sharing]: one seeded mix of bursty jobs on one queue, by each route through
// Kueue. It prints a table, or with --series the quota held and used under the light load, or with
// --sharing how fairly the jobs share a busy queue.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <span>

#include "tests/simulation/mix.h"

namespace sim {
namespace {

constexpr int kJobs = 40;

// Each job has two or three wide stages, each followed by a narrow one.
std::vector<Recipe> MakeMix(int mean_gap_seconds) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the mix must repeat.
  const auto between = [&random](int low, int high) {
    return low + static_cast<int>(random() % static_cast<unsigned>(high - low + 1));
  };
  std::vector<Recipe> mix(kJobs);
  int arrival = 0;
  for (Recipe& recipe : mix) {
    recipe.arrival = arrival += between(0, 200) * mean_gap_seconds / 100;
    recipe.peak = between(6, 20);
    for (int burst = between(2, 3); burst > 0; --burst) {
      recipe.stages.push_back({.width = recipe.peak, .work = recipe.peak * between(60, 180)});
      const int narrow = between(1, 2);
      recipe.stages.push_back({.width = narrow, .work = narrow * between(120, 360)});
    }
  }
  return mix;
}

int Percentile(std::vector<int> values, std::size_t percent) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) * percent / 100];
}

void PrintRow(const char* load, const Route& route, const Result& result) {
  const auto finished = [&result](int seconds) {
    return result.deadlock ? "never" : fmt::format("{} s", seconds);
  };
  fmt::println("| {} | {} | {:.2f} | {} s | {} | {} | {} | {} | {} |", load, route.name,
               static_cast<double>(result.held) / static_cast<double>(result.used),
               Percentile(result.to_start, 50), finished(Percentile(result.to_finish, 50)),
               finished(Percentile(result.to_finish, 95)), finished(result.seconds),
               result.drivers_lost, result.deadlock ? "yes" : "no");
}

// A short job that arrives a minute after one that fills the queue for an hour.
double Slowdown(const Route& route) {
  const Recipe filler{.stages = {{.width = kQueueCpus, .work = kQueueCpus * 3600}}};
  const Recipe brief{.arrival = 60, .stages = {{.width = 14, .work = 14 * 120}}};
  return static_cast<double>(std::ranges::min(Play(route, {filler, brief}).to_finish)) /
         Play(route, {brief}).to_finish.front();
}

void PrintSharing() {
  constexpr int kBusyGap = 400;
  fmt::println(
      "| Sharing | Jain's index | Executors lost | Moved | Lost / moved | Finish, median | Short "
      "job, beside a long one / alone |");
  fmt::println("|---|--:|--:|--:|--:|--:|--:|");
  for (const bool shares : {false, true}) {
    const Route route{.name = shares ? "on" : "off",
                      .mode = quota::Mode::kElastic,
                      .drivers = 8,
                      .shares = shares};
    const Result result = Play(route, MakeMix(kBusyGap));
    fmt::println("| {} | {:.3f} | {} | {} | {:.2f} | {} s | {:.2f} |", route.name,
                 std::reduce(result.fairness.begin(), result.fairness.end()) /
                     static_cast<double>(result.fairness.size()),
                 result.executors_lost, result.executors_moved,
                 static_cast<double>(result.executors_lost) / result.executors_moved,
                 Percentile(result.to_finish, 50), Slowdown(route));
  }
}

}  // namespace
}  // namespace sim

int main(int argc, char** argv) try {
  using quota::Mode;
  constexpr int kLightGap = 1200;
  constexpr int kBacklogGap = 5;
  const std::vector<sim::Route> routes{
      {.name = "reserve-max", .mode = Mode::kReserveMax},
      {.name = "elastic", .mode = Mode::kElastic},
      {.name = "pod integration"},
      {.name = "elastic, 5 drivers", .mode = Mode::kElastic, .drivers = 5}};
  if (argc > 1 && std::string_view(argv[1]) == "--sharing") {
    sim::PrintSharing();
    return 0;
  }
  if (argc > 1 && std::string_view(argv[1]) == "--series") {
    for (const sim::Route& route : std::span(routes).first(3)) {
      fmt::print("{}", sim::Play(route, sim::MakeMix(kLightGap)).series);
    }
    return 0;
  }
  fmt::println(
      "| Load | Route | Held / used | Start, median | Finish, median | Finish, p95 | Total | "
      "Drivers lost | Deadlock |");
  fmt::println("|---|---|--:|--:|--:|--:|--:|--:|---|");
  for (const auto& [load, gap] :
       {std::pair("light", kLightGap), std::pair("backlog", kBacklogGap)}) {
    for (const sim::Route& route : routes)
      sim::PrintRow(load, route, sim::Play(route, sim::MakeMix(gap)));
  }
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
