// Entries of nested sequences, and the order in which a rank table visits them.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "framework/op/kernel.h"

namespace lode::kernels {

// The sequences at one level of a LoD. One level past the innermost, they are the rows.
struct Entries {
  struct Rows {
    int64_t first;
    int64_t count;
  };

  // Where the entry at `index` starts. That may be one past the last.
  int64_t FirstRow(int64_t index) const;
  Rows RowsOf(int64_t index) const {
    return {FirstRow(index), FirstRow(index + 1) - FirstRow(index)};
  }
  // Adds an entry's sequences to the offsets of as many levels.
  void AppendOffsets(int64_t index, absl::Span<std::vector<int64_t>> offsets) const;

  const LoD& lod;
  int level = 0;
};

// What lod_rank_table gives. A file may put any tensor in its place, so Read checks it.
class RankTable {
 public:
  static absl::StatusOr<RankTable> Read(const Operand& table);

  int64_t size() const { return std::ssize(ranks_); }
  int level() const { return level_; }
  int64_t index(int64_t rank) const { return rows_[2 * rank]; }
  int64_t length(int64_t rank) const { return rows_[2 * rank + 1]; }
  int64_t rank(int64_t index) const { return ranks_[index]; }
  // At least one, so that even a batch with no rows gives its steps a shape.
  int64_t steps() const { return size() > 0 && length(0) > 0 ? length(0) : 1; }

  // Fails unless `x` has the table's sequences.
  absl::Status CheckFits(const LoD& x) const;
  // Visits the entries that the sequences of `x` have at a step, which are one level further in.
  void ForEachAt(int64_t step, const LoD& x, absl::FunctionRef<void(int64_t entry)> visit) const;

 private:
  const int64_t* rows_ = nullptr;
  int level_ = 0;
  std::vector<int64_t> ranks_;
};

}  // namespace lode::kernels
