// Rows of numbers that are found by key, and that leave in the order of their last use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "framework/table/evictions.h"
#include "framework/table/pages.h"

namespace lode::internal {

// The rows are numbered without gaps. Each has a part in every *plane*, which is a matrix such as
// the values or one moment of an optimizer. Only Clone, AddPlanes and Reserve allocate.
class KeyedRows {
 public:
  static constexpr int64_t kAbsent = -1;
  // The most that a key takes beyond its planes, its share of the index and of the queue included.
  static constexpr size_t kMostOverhead = 32;

  KeyedRows Clone() const;

  int64_t size() const { return size_; }
  int64_t spare() const { return capacity_ - size_; }
  int planes() const { return static_cast<int>(planes_.size()); }
  int64_t width(int plane) const { return planes_[plane].width; }
  int64_t floats_per_row() const;
  // What it would take with room for this many rows.
  size_t BytesFor(int64_t rows, bool evicts) const;

  // The rows that are there already get `value`.
  void AddPlanes(int64_t count, int64_t width, float value);
  void Reserve(int64_t more, bool evicts);

  KeyUse use(int64_t row) const { return uses_.as<KeyUse>()[row]; }
  float* at(int plane, int64_t row) const {
    return planes_[plane].values.as<float>() + row * planes_[plane].width;
  }

  int64_t Find(int64_t key) const;
  // The same for many keys, whose cache misses then overlap. It starts to load the first plane too.
  void FindAll(absl::Span<const int64_t> keys, int64_t* rows) const;
  void ForEachUsedAfter(int64_t step, absl::FunctionRef<void(int64_t row)> visit) const;

  // For a key that is absent, when there is a spare row. Its planes are left to be filled.
  int64_t Insert(KeyUse use);
  void Touch(int64_t row, int64_t step);
  // The last row takes its number.
  void Erase(int64_t row);
  // Erases the least recently used rows beyond `most`, and gives the last of them. It needs a
  // Reserve with `evicts`.
  std::optional<KeyUse> EvictDownTo(int64_t most);

 private:
  struct Plane {
    int64_t width = 0;
    Pages values;
  };
  // Where the search for a key starts, and the bits of its hash that its slot would hold.
  struct Probe {
    uint32_t slot;
    uint32_t tag;
  };

  Probe ProbeFor(int64_t key) const;
  // Goes on to the next slot that has the tag, and gives its row.
  int64_t NextCandidate(Probe& probe) const;
  uint32_t SlotOfRow(int64_t row) const;
  void Index(int64_t row);
  void Reindex(int bits);
  void RefillQueue();

  int64_t size_ = 0;
  int64_t capacity_ = 0;
  std::vector<Plane> planes_;
  Pages uses_;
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
