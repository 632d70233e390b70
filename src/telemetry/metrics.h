// The process's Prometheus metrics. Declare each beside the code that feeds it, at namespace
// scope. Names get the prefix "spark_kueue_". Label values must come from a bounded set.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace prometheus {
class Counter;
class Histogram;
}  // namespace prometheus

namespace telemetry {

using Labels = std::map<std::string, std::string>;

class Counter {
 public:
  Counter(const char* name, const char* help) noexcept;
  void Add(const Labels& labels = {}, double amount = 1) const;
  // REQUIRES: no other thread uses that series, and there is no Series of it.
  void Remove(const Labels& labels) const;

  // One set of labels, looked up once, for a hot path.
  class Series {
   public:
    explicit Series(prometheus::Counter& counter) : counter_(&counter) {}
    void Add(double amount = 1) const;

   private:
    prometheus::Counter* counter_;
  };
  [[nodiscard]] Series With(const Labels& labels) const;

 private:
  void* family_;  // Untyped, to keep prometheus-cpp out of every other unit.
};

class Gauge {
 public:
  Gauge(const char* name, const char* help) noexcept;
  void Set(const Labels& labels, double value) const;
  void Remove(const Labels& labels) const;

 private:
  void* family_;
};

// Of seconds, in buckets that grow geometrically from `smallest` to `largest`.
class Histogram {
 public:
  Histogram(const char* name, const char* help, double smallest, double largest) noexcept;
  void Observe(const Labels& labels, double seconds) const;
  void Remove(const Labels& labels) const;  // As a counter's.

  // One set of labels, looked up once, for a hot path.
  class Series {
   public:
    explicit Series(prometheus::Histogram& histogram) : histogram_(&histogram) {}
    void Observe(double seconds) const;

   private:
    prometheus::Histogram* histogram_;
  };
  [[nodiscard]] Series With(const Labels& labels) const;

 private:
  void* family_;
  double smallest_;
  double largest_;
};

// Runs `update` before every scrape, for gauges that change with time alone.
void BeforeScrape(std::function<void()> update);

// In the Prometheus text format.
std::string SerializeMetrics();

}  // namespace telemetry
