#include "spark/near_miss.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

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

struct KnownKey {
  std::string key;
  std::string letters;
};

std::vector<KnownKey> ListKnownKeys() {
  std::vector<KnownKey> known;
  const auto add = [&](const std::string& key) { known.emplace_back(key, Letters(key)); };
  for (const char* role : {"driver", "executor"}) {
    for (const char* name :
         {"cores", "memory", "memoryOverhead", "memoryOverheadFactor", "minMemoryOverhead"}) {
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

// The key that `key` was meant to be, or empty.
std::string Meant(std::string_view key) {
  static const std::vector<KnownKey> kKnown = ListKnownKeys();
  const std::string letters = Letters(key);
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

}  // namespace

bool Resembles(std::string_view text, std::string_view known) {
  return WithinOneSlip(Letters(text), Letters(known));
}

void WarnOfNearMisses(const Conf& conf) {
  for (const auto& [key, value] : conf.Under("")) {
    if (const std::string meant = Meant(key); !meant.empty()) {
      conf.findings().Warn(
          fmt::format("Spark ignores the key {} in spec.sparkConf; did you mean {}?", Shown(key),
                      OneLine(meant)));
    }
  }
}

}  // namespace spark
