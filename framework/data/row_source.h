// The rows of several files, in the order in which a pass takes them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/data/data_file.h"
#include "framework/data/layout.h"

namespace lode::data {

// 0 to `count` - 1 in an order that follows from the seed and the epoch alone, on any machine.
std::vector<int64_t> ShuffledOrder(int64_t count, int64_t seed, int64_t epoch);

struct Source {
  std::string path;
  std::string name;                // For messages.
  std::shared_ptr<DataFile> file;  // If it stays open, as a pipe or an indexed file does.
};

struct Row {
  int source = 0;
  int64_t line = 0;
  std::shared_ptr<const Layout> layout;
  int64_t number = 0;  // In the index, if there is one.
  std::string text;
};

class RowSource {
 public:
  RowSource() = default;
  virtual ~RowSource() = default;
  RowSource(const RowSource&) = delete;
  RowSource& operator=(const RowSource&) = delete;

  // False at the end. It reuses the memory of `row`.
  virtual absl::StatusOr<bool> Next(Row& row) = 0;
  // Must come before the text is used, so a row that is another rank's costs little.
  virtual absl::Status Load(Row& /*row*/) { return absl::OkStatus(); }
};

// Where each row of some plain files lies.
struct RowIndex {
  static absl::StatusOr<RowIndex> Of(const std::vector<Source>& sources, const RowSpec& spec);

  struct Extent {
    uint64_t offset : 40;
    uint64_t check : 24;  // Bits of the text's hash, which show if the file has been rewritten.
    uint32_t size;
    uint32_t line;
  };
  std::vector<Extent> rows;
  std::vector<int64_t> ends;  // Of each source's rows.
  std::vector<std::shared_ptr<const Layout>> layouts;
};

// All that these are given by reference must outlive them.
std::unique_ptr<RowSource> IndexedRows(const std::vector<Source>& sources, const RowIndex& index,
                                       std::vector<int64_t> order);
// Reads the sources from start to end, in `order`.
std::unique_ptr<RowSource> StreamedRows(const std::vector<Source>& sources, const RowSpec& spec,
                                        std::vector<int64_t> order, const std::atomic<bool>& stop);
// Holds up to `size` of the streamed rows, and gives one of them at random.
std::unique_ptr<RowSource> ShuffledInBuffer(std::unique_ptr<RowSource> rows, int64_t size,
                                            int64_t seed, int64_t epoch);

}  // namespace lode::data
