// Data files as batches of feeds, which a thread of their own reads ahead of their use.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "framework/data/row_parser.h"
#include "framework/data/row_source.h"
#include "framework/tensor/tensor.h"

namespace lode::data {

// The files that some paths stand for. A folder stands for its files, but for those whose names
// begin with . or _, and a pattern such as "day-*.gz" for those that match. "-" stays.
absl::StatusOr<std::vector<std::string>> ListFiles(const std::vector<std::string>& paths);

struct Batching {
  int64_t size = 32;
  bool shuffle = false;
  int64_t seed = 1;
  // Shuffles within this many rows, even if the files could be indexed.
  std::optional<int64_t> shuffle_buffer = std::nullopt;
  // Each batch is cut into `shares` parts that differ by at most a row, and only one is parsed.
  int share = 0;
  int shares = 1;
  bool pin_memory = false;
  bool rereads_pipes = false;  // At the cost of a temporary copy.
  // For serving: a bad row ends only its batch, and no batch waits for the row after it.
  bool serves = false;
};

struct RowPlace {
  int source;
  int64_t line;
};

struct Batch {
  absl::StatusOr<TensorMap> feeds;
  std::vector<RowPlace> rows;  // Of all the shares. None if the error is not that of a row.
  bool is_last = false;        // Never set when serving.
};

class Dataset {
 public:
  // `opened` is the file of the only path, if the caller has peeked at it.
  static absl::StatusOr<std::shared_ptr<const Dataset>> Open(
      const std::vector<std::string>& paths, RowSpec spec, const Batching& batching,
      std::shared_ptr<DataFile> opened = nullptr);

  // The number of rows, if the files were indexed.
  std::optional<int64_t> size() const;
  // Differs between datasets that are not indexed and plainly give their rows in other orders.
  std::string Fingerprint() const;
  // Whether opening the same paths again would index other rows.
  bool IsIndexStale() const;
  // Such as "day-1.tsv, lines 3, 8, 12".
  std::string Where(absl::Span<const RowPlace> rows) const;

 private:
  friend class Pass;

  std::unique_ptr<RowSource> Rows(int64_t epoch, const std::atomic<bool>& stop) const;
  int64_t BufferSize() const;

  std::vector<std::string> paths_;
  std::string stamps_;  // Of their files, when they were opened.
  RowSpec spec_;
  Batching batching_;
  std::vector<Source> sources_;
  std::optional<RowIndex> index_;
  mutable std::atomic<bool> pipe_in_use_ = false;
};

// One pass over a dataset.
class Pass {
 public:
  // It starts after the first `skipped` rows of that epoch's order.
  explicit Pass(std::shared_ptr<const Dataset> dataset, int64_t epoch = 0, int64_t skipped = 0);
  ~Pass();
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

  // None at the end. While it waits it asks `should_stop`, and on true gives the error Cancelled.
  std::optional<Batch> Next(const std::function<bool()>& should_stop = nullptr);
  // Whether Next would not wait.
  bool IsReady();

 private:
  absl::Status Produce(int64_t epoch, int64_t skipped);
  absl::Status Parse(RowSource& source, absl::Span<Row> rows, bool is_last, RowParser& parser);
  void Push(Batch batch);

  const std::shared_ptr<const Dataset> dataset_;
  const size_t depth_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> ready_;
  bool finished_ = false;
  std::atomic<bool> stop_ = false;
  std::thread thread_;
};

}  // namespace lode::data
