// The process's Prometheus metrics. Declare each beside the code that feeds it, at namespace
// scope. Names get the prefix "spark_kueue_". Label values must come from a bounded set.
#pragma once

#include <map>
#include <string>

namespace telemetry {

using Labels = std::map<std::string, std::string>;

class Counter {
 public:
  Counter(const char* name, const char* help) noexcept;
  void Add(const Labels& labels = {}, double amount = 1) const;
};

class Gauge {
 public:
  Gauge(const char* name, const char* help) noexcept;
  void Set(const Labels& labels, double value) const;
  void Remove(const Labels& labels) const;
};

// Of seconds, in buckets that grow geometrically from `smallest` to `largest`.
class Histogram {
 public:
  Histogram(const char* name, const char* help, double smallest, double largest) noexcept;
  void Observe(const Labels& labels, double seconds) const;
};

// In the Prometheus text format.
std::string SerializeMetrics();

}  // namespace telemetry
