#include "telemetry/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <fstream>
#include <mutex>
#include <utility>
#include <vector>

namespace telemetry {
namespace {

struct Globals {
  prometheus::Registry registry;
  std::mutex scrape_mutex;
  std::vector<std::function<void()>> updates;
  std::mutex gauge_mutex;  // Remove frees a series that Set may be writing.
};

Globals& TheGlobals() {
  static auto* const globals = new Globals;  // Never destroyed: threads may outlive main.
  return *globals;
}

template <typename Builder>
void* Register(Builder builder, const char* name, const char* help) {
  return &builder.Name(std::string("spark_kueue_") + name)
              .Help(help)
              .Register(TheGlobals().registry);
}

template <typename Metric>
prometheus::Family<Metric>& FamilyOf(void* family) {
  return *static_cast<prometheus::Family<Metric>*>(family);
}

// Round numbers: 1, 2.5 and 5 times the powers of ten.
std::vector<double> Buckets(double smallest, double largest) {
  std::vector<double> bounds{smallest};
  for (int exponent = -6; exponent <= 6; ++exponent) {
    const double scale = std::pow(10, std::abs(exponent));
    for (const double step : std::array{1.0, 2.5, 5.0}) {
      const double bound = exponent < 0 ? step / scale : step * scale;
      if (bound > smallest && bound < largest) bounds.push_back(bound);
    }
  }
  if (largest > smallest) bounds.push_back(largest);
  return bounds;
}

const Gauge kResident("process_resident_memory_bytes", "Resident memory of this replica.");

void MeasureProcess() {
  double size_pages = 0;
  double resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> size_pages >> resident_pages) {
    kResident.Set({}, resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE)));
  }
}

}  // namespace

Counter::Counter(const char* name, const char* help) noexcept
    : family_(Register(prometheus::BuildCounter(), name, help)) {}

void Counter::Add(const Labels& labels, double amount) const { With(labels).Add(amount); }

void Counter::Remove(const Labels& labels) const {
  auto& family = FamilyOf<prometheus::Counter>(family_);
  family.Remove(&family.Add(labels));
}

Counter::Series Counter::With(const Labels& labels) const {
  return Series(FamilyOf<prometheus::Counter>(family_).Add(labels));
}

void Counter::Series::Add(double amount) const { counter_->Increment(amount); }

Gauge::Gauge(const char* name, const char* help) noexcept
    : family_(Register(prometheus::BuildGauge(), name, help)) {}

void Gauge::Set(const Labels& labels, double value) const {
  const std::scoped_lock lock(TheGlobals().gauge_mutex);
  FamilyOf<prometheus::Gauge>(family_).Add(labels).Set(value);
}

void Gauge::Remove(const Labels& labels) const {
  const std::scoped_lock lock(TheGlobals().gauge_mutex);
  auto& family = FamilyOf<prometheus::Gauge>(family_);
  family.Remove(&family.Add(labels));
}

Histogram::Histogram(const char* name, const char* help, double smallest, double largest) noexcept
    : family_(Register(prometheus::BuildHistogram(), name, help)),
      smallest_(smallest),
      largest_(largest) {}

void Histogram::Observe(const Labels& labels, double seconds) const {
  With(labels).Observe(seconds);
}

void Histogram::Remove(const Labels& labels) const {
  auto& family = FamilyOf<prometheus::Histogram>(family_);
  family.Remove(&family.Add(labels, Buckets(smallest_, largest_)));
}

Histogram::Series Histogram::With(const Labels& labels) const {
  return Series(FamilyOf<prometheus::Histogram>(family_).Add(labels, Buckets(smallest_, largest_)));
}

void Histogram::Series::Observe(double seconds) const { histogram_->Observe(seconds); }

void BeforeScrape(std::function<void()> update) {
  const std::scoped_lock lock(TheGlobals().scrape_mutex);
  TheGlobals().updates.push_back(std::move(update));
}

std::string SerializeMetrics() {
  const std::scoped_lock lock(TheGlobals().scrape_mutex);
  MeasureProcess();
  for (const auto& update : TheGlobals().updates) update();
  return prometheus::TextSerializer().Serialize(TheGlobals().registry.Collect());
}

}  // namespace telemetry
