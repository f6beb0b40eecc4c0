// Rows of numbers that are found by key, and that leave in the order of their last use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <algorithm>
#include <cstring>
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "framework/table/evictions.h"
#include "framework/table/pages.h"

namespace lode::internal {

// The rows are numbered without gaps. A row's key, values and optimizer state lie together, because
// in a large table each further page that a step touches costs more than all its arithmetic. Only
// Clone, Widen and Reserve allocate.
class KeyedRows {
 public:
  static constexpr int64_t kAbsent = -1;
  // The most that a key takes beyond its floats, its share of the index and of the queue included.
  static constexpr size_t kMostOverhead = 32;

  explicit KeyedRows(int64_t floats) : floats_(floats) {}
  KeyedRows Clone() const;

  int64_t size() const { return size_; }
  int64_t floats() const { return floats_; }                 // In a row.
  int64_t stride() const { return kFloatsInUse + floats_; }  // From one row's floats to the next's.
  // What it would take with room for this many rows.
  size_t BytesFor(int64_t rows, bool evicts) const;

  // Appends to each row this many floats of `value`.
  void Widen(int64_t more, float value);
  void Reserve(int64_t more, bool evicts);

  KeyUse use(int64_t row) const {
    KeyUse use;
    std::memcpy(static_cast<void*>(&use), record(row), sizeof use);
    return use;
  }
  float* at(int64_t row) const { return record(row) + kFloatsInUse; }
  // Starts to load the row's key and its first `floats`.
  void Prefetch(int64_t row, int64_t floats) const {
    constexpr int64_t kFloatsInLine = 16;
    constexpr int64_t kMost = 6 * kFloatsInLine;  // The hardware follows on from there.
    const int64_t last = std::min(kFloatsInUse + floats, kMost) - 1;
    for (int64_t i = 0; i < last; i += kFloatsInLine) PrefetchLine(record(row) + i);
    PrefetchLine(record(row) + last);
  }

  // The same for all that a write to the row touches.
  void PrefetchToWrite(int64_t row) const {
    Prefetch(row, floats_);
    PrefetchLine(block_steps_.as<int64_t>() + row / kRowsInBlock);
  }
  // And for where the search for a key starts.
  void PrefetchSlot(int64_t key) const;

  int64_t Find(int64_t key) const;
  // The same for many keys, whose cache misses then overlap. If `copies` is not null, it has a row
  // of `width` for each key, and gets the first floats of those that are found.
  void FindAll(absl::Span<const int64_t> keys, int64_t* rows, float* copies = nullptr,
               int64_t width = 0) const;
  void ForEachUsedAfter(int64_t step, absl::FunctionRef<void(int64_t row)> visit) const;

  // For a key that is absent, when there is a spare row. Its floats are left to be filled.
  int64_t Insert(KeyUse use);
  void Touch(int64_t row, int64_t step);
  // The last row takes its number.
  void Erase(int64_t row);
  // Erases the least recently used rows beyond `most`, and gives the last of them. It needs a
  // Reserve with `evicts`.
  std::optional<KeyUse> EvictDownTo(int64_t most);

 private:
  static constexpr int64_t kRowsInBlock = 64;
  static constexpr int64_t kFloatsInUse = sizeof(KeyUse) / sizeof(float);

  // Where the search for a key starts, and the bits of its hash that its slot would hold.
  struct Probe {
    uint32_t slot;
    uint32_t tag;
  };

  float* record(int64_t row) const { return records_.as<float>() + row * stride(); }
  static int64_t BlocksOf(int64_t rows) { return (rows + kRowsInBlock - 1) / kRowsInBlock; }
  Probe ProbeFor(int64_t key) const;
  // Goes on to the next slot that has the tag, and gives its row.
  int64_t NextCandidate(Probe& probe) const;
  uint32_t SlotOfRow(int64_t row) const;
  void Index(int64_t row);
  void Reindex(int bits);
  void RefillQueue();

  int64_t size_ = 0;
  int64_t capacity_ = 0;
  int64_t floats_;
  Pages records_;
  Pages block_steps_;  // No row of a block was used later, so a search for recent rows can skip it.

  // Open addressing with linear probing. A slot holds 0, or a row plus 1 in the bits of `mask_` and
  // more of the key's hash in the rest.
  Pages slots_;
  int bits_ = 0;
  uint32_t mask_ = 0;

  // The oldest rows at some time, the next to leave last. One that has been used since is skipped.
  // Finding these in bulk costs a step far less than keeping all the rows in a list by age.
  std::vector<KeyUse> queue_;
};

}  // namespace lode::internal
