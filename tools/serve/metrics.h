// What the server counts, in Prometheus's text format.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lode::serve {

enum class Metric {
  kRequests,
  kRequestSeconds,
  kQueueSeconds,
  kQueueLength,
  kBatchSize,
  kFailedBatches,
  kReloads,
  kDeltas,
  kConnections,
  kResidentBytes,
};

// Thread-safe. Labels must come from the server's own models, so that their number is bounded.
class Metrics {
 public:
  // `detail` is the value of the metric's second label, if it has one.
  void Add(Metric metric, const std::string& model, double amount = 1, std::string detail = {});
  void Set(Metric metric, double value);
  void Observe(Metric histogram, const std::string& model, double value);

  std::string Text() const;

 private:
  struct Series {
    double sum = 0;
    std::vector<int64_t> buckets;  // The last is for all beyond the bounds.
  };
  using Labels = std::pair<std::string, std::string>;

  mutable std::mutex mutex_;
  std::map<Metric, std::map<Labels, Series>> series_;
};

}  // namespace lode::serve
