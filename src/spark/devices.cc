#include "spark/devices.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "spark/near_miss.h"

namespace spark {
namespace {

constexpr char kCoresKey[] = "spark.executor.cores";
constexpr char kTaskCpusKey[] = "spark.task.cpus";

// The key that `last` stands for, if it is a slip or a spelling from Spark's first proposal.
std::string_view Misspelled(std::string_view last) {
  if (Resembles(last, "count")) return "amount";
  for (const std::string_view known : {"amount", "vendor", "discoveryScript"}) {
    if (last != known && Resembles(last, known)) return known;
  }
  return "";
}

// 0 if it is refused, or if Spark ignores it.
double ReadAmount(const Conf& conf, const std::string& key, bool of_task) {
  const std::string_view text = *conf.Text(key);
  if (!of_task) {
    const auto count = ParseInt(text);
    if (!count) {
      conf.Refuse(key, "Spark wants a whole number of devices, with no space around it",
                  "write one; only a task can ask for part of a device");
    }
    return count.value_or(0);
  }
  const auto amount = ParseDouble(text);
  if (amount && !(*amount > 0.5 && std::fmod(*amount, 1) != 0)) return *amount;
  conf.Refuse(key, "a task takes whole devices, or at most half of one",
              R"(write a whole number, or a fraction such as "0.5" or "0.25")");
  return 0;
}

void RefuseMissingAmount(const Conf& conf, const Device& device) {
  for (const auto& [key, value] : conf.Under(device.prefix)) {
    if (Misspelled(key.substr(device.prefix.size())) == "amount") {
      conf.RefusePair(device.Key("amount"), key, "Spark reads only the first",
                      fmt::format("rename the second to {}", OneLine(device.Key("amount"))));
      return;
    }
  }
  conf.Refuse(device.Key("amount"), "Spark needs it once any key of that resource is set",
              "set it, or remove the others");
}

// One thing that tasks share, and how many tasks it has room for.
struct Share {
  std::string_view name;
  std::int64_t room = 0;
  std::string key;  // The task's.
};

void WarnOfIdle(const Conf& conf, const std::vector<Share>& shares, const Share& limit) {
  for (const Share& share : shares) {
    if (share.room == limit.room) continue;
    conf.findings().Warn(fmt::format(
        "an executor runs {} at a time, limited by {}, though its {} would allow {}; the rest is "
        "charged and sits idle, so change the executor or {}",
        limit.room == 1 ? "1 task" : fmt::format("{} tasks", limit.room), OneLine(limit.name),
        OneLine(share.name), share.room, OneLine((share.name == "cores" ? limit : share).key)));
  }
}

void WarnOfRemainder(const Conf& conf, std::string_view key, std::int64_t has, std::int64_t takes) {
  if (has % takes == 0) return;
  conf.findings().Warn(fmt::format(
      "{}, so {} of each executor's {} will sit idle; give the executor a multiple of {}",
      conf.Describe(key), has % takes, has, takes));
}

}  // namespace

std::vector<Device> ReadDevices(const Conf& conf, std::string_view scope) {
  const std::string prefix = fmt::format("spark.{}.resource.", scope);
  std::vector<Device> devices;
  std::string_view last_prefix;
  std::size_t names = 0;
  for (const auto& [key, value] : conf.Under(prefix)) {
    const std::size_t dot = key.find('.', prefix.size());
    if (dot == std::string_view::npos) {
      conf.Refuse(key, "that is only the start of a key",
                  fmt::format("rename it to {}.amount", OneLine(key)));
      continue;
    }
    Device device{.name = key.substr(prefix.size(), dot - prefix.size()),
                  .prefix = std::string(key.substr(0, dot + 1))};
    if (const std::string_view meant = Misspelled(key.substr(dot + 1)); !meant.empty()) {
      conf.findings().Warn(
          fmt::format("Spark ignores {}; the key is {}", OneLine(key), OneLine(device.Key(meant))));
    }
    if (std::exchange(last_prefix, key.substr(0, dot + 1)) == device.prefix) continue;
    if (++names > kMaxDevices) {
      conf.Refuse(key, fmt::format("at most {} kinds of resource are supported", kMaxDevices),
                  "remove some");
      break;
    }
    if (!conf.Has(device.Key("amount"))) {
      RefuseMissingAmount(conf, device);
      continue;
    }
    device.amount = ReadAmount(conf, device.Key("amount"), scope == "task");
    if (device.amount > 0) devices.push_back(std::move(device));
  }
  return devices;
}

void WarnIfUndiscoverable(const Conf& conf, std::string_view scope, const Device& device) {
  const auto is_set = [&](std::string_view key) { return !conf.Text(key).value_or("").empty(); };
  if (is_set(device.Key("discoveryScript")) || is_set("spark.resources.discoveryPlugin") ||
      (scope != "executor" && is_set(fmt::format("spark.{}.resourcesFile", scope)))) {
    return;
  }
  conf.findings().Warn(
      fmt::format("neither {} nor spark.resources.discoveryPlugin is set, so the {} would take its "
                  "{} and fail at start; set one",
                  OneLine(device.Key("discoveryScript")), scope, OneLine(device.name)));
}

std::optional<TaskSlots> FitTasks(const Conf& conf, std::optional<std::int32_t> cores,
                                  const std::vector<Device>& executor_devices) {
  const std::size_t refusals = conf.findings().refusals();
  const std::int32_t cpus = conf.Int(kTaskCpusKey, 1).value_or(1);
  std::vector<Share> shares;
  if (cores && *cores < cpus) {
    conf.RefusePair(kCoresKey, kTaskCpusKey, "no task would fit on an executor",
                    fmt::format("set {} to {} or more", kCoresKey, cpus));
  } else if (cores) {
    shares.push_back({"cores", *cores / cpus, kTaskCpusKey});
    WarnOfRemainder(conf, kTaskCpusKey, *cores, cpus);
  }

  for (const Device& task : ReadDevices(conf, "task")) {
    const auto held = std::ranges::find(executor_devices, task.name, &Device::name);
    const std::string key = task.Key("amount");
    if (held == executor_devices.end() || held->amount < task.amount) {
      const std::string held_key = fmt::format("spark.executor.resource.{}.amount", task.name);
      conf.RefusePair(key, held_key, "no task would fit on an executor",
                      fmt::format("set the second to {} or more", std::ceil(task.amount)));
    } else if (task.amount < 1) {
      shares.push_back({task.name, held->Count() * TruncateToInt(1 / task.amount), key});
    } else {
      shares.push_back({task.name, held->Count() / task.Count(), key});
      WarnOfRemainder(conf, key, held->Count(), task.Count());
    }
  }
  if (!cores || conf.findings().refusals() > refusals) return std::nullopt;
  const Share& limit = *std::ranges::min_element(shares, {}, &Share::room);
  WarnOfIdle(conf, shares, limit);
  return TaskSlots{.tasks = limit.room, .limited_by = std::string(limit.name)};
}

}  // namespace spark
