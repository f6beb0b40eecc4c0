#include "tools/serve/metrics.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "absl/strings/str_replace.h"
#include "absl/types/span.h"

namespace lode::serve {
namespace {

constexpr double kSecondsBounds[] = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                     0.05,   0.1,     0.25,   0.5,   1,      2.5,   10,   30};
constexpr double kSizeBounds[] = {1, 2, 4, 8, 16, 32, 64, 128, 256};

struct Family {
  const char* name;
  const char* type;
  const char* help;
  const char* detail_label = nullptr;
  absl::Span<const double> bounds = {};
};

// In the order of Metric.
constexpr Family kFamilies[] = {
    {"lode_requests_total", "counter", "Replies, by HTTP status.", "code"},
    {"lode_request_seconds", "histogram", "From an inference request's first byte to its answer.",
     nullptr, kSecondsBounds},
    {"lode_queue_seconds", "histogram", "How long requests waited for a worker.", nullptr,
     kSecondsBounds},
    {"lode_queue_length", "gauge", "Requests that are waiting for a worker."},
    {"lode_batch_size", "histogram", "Requests in each run that succeeded.", nullptr, kSizeBounds},
    {"lode_failed_batches_total", "counter", "Batches that failed, and were run again in halves."},
    {"lode_reloads_total", "counter", "Attempts to load a model's changed files.", "result"},
    {"lode_deltas_total", "counter", "Deltas that were applied or refused.", "result"},
    {"lode_connections", "gauge", "Open connections."},
    {"process_resident_memory_bytes", "gauge", "Resident memory."},
};

std::string Label(const char* name, const std::string& value) {
  return name +
         ("=\"" + absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}})) +
         '"';
}

}  // namespace

void Metrics::Add(Metric metric, const std::string& model, double amount, std::string detail) {
  const std::lock_guard lock(mutex_);
  series_[metric][{model, std::move(detail)}].sum += amount;
}

void Metrics::Set(Metric metric, double value) {
  const std::lock_guard lock(mutex_);
  series_[metric][{}].sum = value;
}

void Metrics::Observe(Metric histogram, const std::string& model, double value) {
  const absl::Span<const double> bounds = kFamilies[static_cast<int>(histogram)].bounds;
  const std::lock_guard lock(mutex_);
  Series& series = series_[histogram][{model, ""}];
  series.buckets.resize(bounds.size() + 1);
  ++series.buckets[std::lower_bound(bounds.begin(), bounds.end(), value) - bounds.begin()];
  series.sum += value;
}

std::string Metrics::Text() const {
  std::ostringstream out;
  out << std::setprecision(15);
  const std::lock_guard lock(mutex_);
  for (const auto& [metric, all] : series_) {
    const Family& family = kFamilies[static_cast<int>(metric)];
    out << "# HELP " << family.name << ' ' << family.help << '\n';
    out << "# TYPE " << family.name << ' ' << family.type << '\n';
    for (const auto& [values, series] : all) {
      std::string labels = values.first.empty() ? "" : Label("model", values.first);
      if (family.detail_label != nullptr)
        labels += (labels.empty() ? "" : ",") + Label(family.detail_label, values.second);
      if (family.bounds.empty()) {
        out << family.name << (labels.empty() ? "" : '{' + labels + '}') << ' ' << series.sum
            << '\n';
        continue;
      }
      int64_t count = 0;
      for (size_t i = 0; i < series.buckets.size(); ++i) {
        count += series.buckets[i];
        out << family.name << "_bucket{" << labels << ",le=\"";
        (i < family.bounds.size() ? out << family.bounds[i] : out << "+Inf")
            << "\"} " << count << '\n';
      }
      out << family.name << "_sum{" << labels << "} " << series.sum << '\n';
      out << family.name << "_count{" << labels << "} " << count << '\n';
    }
  }
  return std::move(out).str();
}

}  // namespace lode::serve
