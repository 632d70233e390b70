#include "spark/near_miss.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "spark/start_up.h"

namespace spark {
namespace {

std::string Letters(std::string_view text) {
  std::string letters = Lower(text);
  std::erase_if(letters, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  return letters;
}

// One letter added, dropped, changed, or swapped with the next.
bool WithinOneSlip(std::string_view longer, std::string_view shorter) {
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  if (longer.size() > shorter.size() + 1) return false;
  const auto at =
      static_cast<std::size_t>(std::ranges::mismatch(shorter, longer).in1 - shorter.begin());
  if (at == shorter.size()) return true;
  if (longer.size() > shorter.size()) return longer.substr(at + 1) == shorter.substr(at);
  if (longer.substr(at + 1) == shorter.substr(at + 1)) return true;
  return longer[at] == shorter[at + 1] && longer[at + 1] == shorter[at] &&
         longer.substr(at + 2) == shorter.substr(at + 2);
}

// A swap of two letters counts as two.
std::size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::ranges::iota(row, std::size_t{0});
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

// Which keys have the word "kubernetes" is hard to remember, so it does not count.
std::string KeyLetters(std::string_view key) {
  constexpr std::string_view kStart = "sparkkubernetes";
  std::string letters = Letters(key);
  if (letters.starts_with(kStart)) letters.replace(0, kStart.size(), "spark");
  return letters;
}

struct KnownKey {
  std::string key;
  std::string letters;
};

std::vector<KnownKey> ListKnownKeys() {
  std::vector<KnownKey> known;
  const auto add = [&](const std::string& key) { known.emplace_back(key, KeyLetters(key)); };
  for (const std::string_view key : StartUpKeys()) add(std::string(key));
  // Names that Spark does not have, but its flags and other tools suggest.
  known.emplace_back("spark.executor.instances", "sparknumexecutors");
  for (const std::string role : {"driver", "executor"}) {
    for (const char* side : {"request", "limit"}) {
      known.emplace_back("spark." + role + ".memory", "spark" + role + side + "memory");
      known.emplace_back(fmt::format("spark.kubernetes.{}.{}.cores", role, side),
                         "spark" + role + "core" + side);
    }
    for (const char* name : {"cores", "memory", "memoryOverhead", "memoryOverheadFactor",
                             "minMemoryOverhead", "extraJavaOptions"}) {
      add(fmt::format("spark.{}.{}", role, name));
    }
    for (const char* name :
         {"request.cores", "limit.cores", "podTemplateContainerName", "podTemplateFile"}) {
      add(fmt::format("spark.kubernetes.{}.{}", role, name));
    }
  }
  for (const char* name : {"enabled", "minExecutors", "maxExecutors", "initialExecutors",
                           "executorIdleTimeout", "shuffleTracking.enabled"}) {
    add(fmt::format("spark.dynamicAllocation.{}", name));
  }
  for (const char* key :
       {"spark.master", "spark.kubernetes.driver.master", "spark.kubernetes.memoryOverheadFactor",
        "spark.executor.instances", "spark.executor.pyspark.memory", "spark.memory.offHeap.enabled",
        "spark.memory.offHeap.size", "spark.task.cpus", "spark.cores.max",
        "spark.deploy.defaultCores", "spark.deploy.spreadOut", "spark.deploy.spreadOutApps",
        "spark.deploy.workerSelectionPolicy"}) {
    add(key);
  }
  return known;
}

}  // namespace

std::string KeyMeant(std::string_view key) {
  static const std::vector<KnownKey> kKnown = ListKnownKeys();
  const std::string letters = KeyLetters(key);
  for (const KnownKey& known : kKnown) {
    if (WithinOneSlip(letters, known.letters)) return known.key == key ? "" : known.key;
  }
  if (!letters.ends_with("amount")) return "";
  // spark.<scope>.resource.<name>.amount, with a slip before the name.
  const std::size_t name = key.rfind('.', key.rfind('.') - 1);
  if (name == std::string_view::npos) return "";
  for (const std::string_view prefix : {"spark.driver.resource", "spark.executor.resource",
                                        "spark.task.resource", "spark.worker.resource"}) {
    if (!key.starts_with(std::string(prefix) + '.') && Resembles(key.substr(0, name), prefix)) {
      return fmt::format("{}{}", prefix, key.substr(name));
    }
  }
  return "";
}

std::optional<std::string_view> Nearest(std::string_view name,
                                        const std::vector<std::string_view>& known) {
  constexpr std::size_t kLongestName = 253;
  std::optional<std::string_view> nearest;
  std::size_t least = std::min<std::size_t>(name.size() / 4, 3) + 2;
  for (const std::string_view other : known) {
    if (name.size() > kLongestName || other.size() > kLongestName) continue;
    const std::size_t distance = Resembles(name, other) ? 1 : EditDistance(name, other);
    if (distance >= least) continue;
    least = distance;
    nearest = other;
  }
  return nearest;
}

bool Resembles(std::string_view text, std::string_view known) {
  return WithinOneSlip(Letters(text), Letters(known));
}

void WarnOfNearMisses(const Conf& conf) {
  for (const auto& [key, value] : conf.Under("")) {
    if (const std::string meant = KeyMeant(key); !meant.empty() && !key.contains('=')) {
      conf.findings().Warn(fmt::format("Spark ignores the key {}{}; did you mean {}?", Shown(key),
                                       conf.InMap(), OneLine(meant)));
    }
  }
}

}  // namespace spark
