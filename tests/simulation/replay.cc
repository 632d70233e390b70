// replay [--series]: one seeded mix of bursty jobs on one queue, by each route through Kueue. It
// prints a table, or with --series the quota held and used under the light load.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <random>
#include <span>

#include "api/names.h"
#include "jobs/apache_application/integration.h"
#include "tests/simulation/controller.h"
#include "tests/simulation/kueue.h"

namespace sim {
namespace {

using namespace std::chrono_literals;
using api::Role;

constexpr int kQueueCpus = 32;
constexpr int kJobs = 40;
constexpr int kPodStartSeconds = 5;
constexpr int kIdleTimeoutSeconds = 60;  // Spark's default.
constexpr int kBatch = 10;               // Pods that Spark creates in a second.
constexpr int kStalledSeconds = 1800;

struct Stage {
  int width = 0;  // The most executors that it can keep busy.
  int work = 0;   // In executor-seconds.
};

struct Recipe {
  int arrival = 0;
  int peak = 0;
  std::deque<Stage> stages;
};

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

struct Route {
  const char* name;
  std::optional<quota::Mode> mode;  // None for Kueue's pod integration.
  int drivers = INT32_MAX;
};

struct Result {
  std::int64_t held = 0;  // CPU-seconds.
  std::int64_t used = 0;
  std::vector<int> to_start;
  std::vector<int> to_finish;
  int seconds = 0;
  int drivers_lost = 0;
  bool deadlock = false;
  std::string series;
};

class Replay {
 public:
  Replay(const Route& route, std::vector<Recipe> mix)
      : route_(route),
        mix_(std::move(mix)),
        kueue_(server_, {.flavors = {{"a", kQueueCpus}}, .drivers = route.drivers}),
        controller_(server_, QueueConfig(), {}) {}

  Result Run() && {
    for (int last_progress = 0; std::ssize(result_.to_finish) < kJobs;
         ++second_, server_.now += 1s) {
      while (runs_.size() < mix_.size() && mix_[runs_.size()].arrival <= second_) Submit();
      bool idle = true;
      for (Running& run : runs_) {
        if (run.done) continue;
        idle = false;
        if (Advance(run)) last_progress = second_;
      }
      if (idle) last_progress = second_;
      Control();
      Measure();
      if (second_ - last_progress < kStalledSeconds) continue;
      result_.deadlock = true;
      break;
    }
    result_.seconds = second_;
    return std::move(result_);
  }

 private:
  struct Running {
    SparkJob job;
    Recipe recipe;
    std::string driver_uid;
    int surplus_seconds = 0;
    bool done = false;
  };

  [[nodiscard]] api::QueueConfig QueueConfig() const {
    api::QueueConfig queue_config = MakeQueueConfig({{"a", kQueueCpus}});
    if (route_.drivers != INT32_MAX) {
      queue_config.cluster_queues[kQueue].nominal["a"].Set(names::kDriversResource, route_.drivers);
    }
    return queue_config;
  }

  void Submit() {
    const Recipe& recipe = mix_[runs_.size()];
    const quota::Mode mode = route_.mode.value_or(quota::Mode::kElastic);
    quota::Plan plan = MakePlan(mode, mode == quota::Mode::kElastic ? 1 : recipe.peak, 0);
    runs_.push_back({.job = SparkJob(server_,
                                     {.kind = &apache_application::kKind,
                                      .ns = kNamespace,
                                      .name = fmt::format("job{:02}", runs_.size())},
                                     std::move(plan)),
                     .recipe = recipe});
    runs_.back().job.restarts = INT32_MAX;
    runs_.back().job.Submit(false);
  }

  // One second of the job. Returns whether it got work done.
  bool Advance(Running& run) {
    for (int pod = 0; pod < kBatch && run.job.Step();) ++pod;
    int executors = 0;
    for (const quota::PodPtr& pod : run.job.Pods()) {
      const bool starting = pod->Released() && pod->phase == api::Phase::kPending;
      if (!starting || ++starting_[pod->meta.uid] >= kPodStartSeconds) StepKubelet(server_, *pod);
      executors += pod->role == Role::kExecutor && pod->ready && !pod->meta.terminating ? 1 : 0;
    }
    const quota::PodPtr driver = run.job.Driver();
    if (!driver || !driver->ready || driver->meta.terminating) return false;
    if (run.driver_uid.empty()) result_.to_start.push_back(second_ - run.recipe.arrival);
    if (!run.driver_uid.empty() && run.driver_uid != driver->meta.uid) ++result_.drivers_lost;
    run.driver_uid = driver->meta.uid;

    Stage& stage = run.recipe.stages.front();
    // Spark drops pending executors at once, and running ones after the idle timeout.
    run.surplus_seconds = executors > stage.width ? run.surplus_seconds + 1 : 0;
    run.job.target =
        run.surplus_seconds >= kIdleTimeoutSeconds ? stage.width : std::max(stage.width, executors);
    if (run.job.target == stage.width && executors > stage.width) {
      while (run.job.Step()) continue;
    }
    stage.work -= std::min(stage.width, executors);
    if (stage.work <= 0) run.recipe.stages.pop_front();
    if (run.recipe.stages.empty()) Finish(run);
    return executors > 0;
  }

  void Finish(Running& run) {
    result_.to_finish.push_back(second_ - run.recipe.arrival);
    run.done = true;
    run.job.Delete(false);
    for (const quota::PodPtr& pod : run.job.Pods()) server_.pods.Erase(pod->meta.name);
  }

  // Admission takes milliseconds, so it runs to its end within each second.
  void Control() {
    controller_.SweepForStarvation();
    for (std::int64_t before = -1; std::exchange(before, server_.version) != server_.version;) {
      server_.DeliverAll();
      if (route_.mode) {
        for (const Running& run : runs_) {
          if (!run.done || controller_.ReportOf(run.job).state != quota::State::kIdle ||
              second_ % 100 == 0)
            controller_.Reconcile(run.job);
        }
        while (!controller_.in_flight().empty()) controller_.Land(0, false);
      } else {
        QueueEachPod();
      }
      while (kueue_.Step()) continue;
    }
  }

  // Kueue's pod integration: a Workload for each pod, all of one priority.
  void QueueEachPod() {
    for (const auto pods = server_.pods.stored(); const auto& [name, pod] : pods) {
      const quota::WorkloadPtr workload = server_.workloads.Get(name);
      if (!workload) {
        server_.workloads.Create(
            {.meta = {.name = name}, .pod_sets = {{.count = 1, .sized = pod->sized}}}, server_.now);
      } else if (pod->gated && workload->Usable()) {
        server_.Apply(quota::ReleasePod{.pod = pod});
      }
    }
    for (const auto workloads = server_.workloads.stored();
         const auto& [name, workload] : workloads) {
      if (!server_.pods.Get(name)) server_.workloads.Erase(name);
    }
  }

  void Measure() {
    const int held = kQueueCpus - kueue_.Free("a");
    const auto used = std::ranges::count_if(
        server_.pods.stored(), [](const auto& entry) { return entry.second->Released(); });
    result_.held += held;
    result_.used += used;
    if (second_ % 10 == 0)
      result_.series += fmt::format("{},{},{},{}\n", route_.name, second_, held, used);
  }

  Route route_;
  std::vector<Recipe> mix_;
  ApiServer server_;
  Kueue kueue_;
  Controller controller_;
  std::deque<Running> runs_;
  std::map<std::string, int> starting_;
  int second_ = 0;
  Result result_;
};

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
  if (argc > 1 && std::string_view(argv[1]) == "--series") {
    for (const sim::Route& route : std::span(routes).first(3)) {
      fmt::print("{}", sim::Replay(route, sim::MakeMix(kLightGap)).Run().series);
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
      sim::PrintRow(load, route, sim::Replay(route, sim::MakeMix(gap)).Run());
  }
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
