// Finds the distinct ids of a step.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "framework/base/scratch.h"

namespace lode::kernels {

// Numbers ids in the order of their first use, with an open hash table that stays half empty.
class RowNumbers {
 public:
  // `distinct` has room for `most` ids, and is filled with them.
  RowNumbers(int64_t* distinct, int64_t most, Scratch& scratch)
      : distinct_(distinct),
        bits_(std::bit_width(static_cast<uint64_t>(most)) + 1),
        last_slot_((int64_t{1} << bits_) - 1),
        slots_(scratch.Take<int64_t>(last_slot_ + 1)) {
    std::fill_n(slots_, last_slot_ + 1, kFree);
  }

  int64_t count() const { return count_; }

  int64_t Of(int64_t id) {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    uint64_t slot = id * kGoldenRatio >> (64 - bits_);
    while (slots_[slot] != kFree && distinct_[slots_[slot]] != id) slot = (slot + 1) & last_slot_;
    if (slots_[slot] == kFree) distinct_[slots_[slot] = count_++] = id;
    return slots_[slot];
  }

 private:
  static constexpr int64_t kFree = -1;

  int64_t* distinct_;
  int bits_;
  int64_t last_slot_;
  int64_t* slots_;
  int64_t count_ = 0;
};

}  // namespace lode::kernels
