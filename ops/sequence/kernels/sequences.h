// Which rows of a tensor make up each sequence, whether it is ragged or padded.
#pragma once

#include <cstdint>

#include "framework/op/kernel.h"

namespace lode::kernels {

// Where a kernel runs, and so which copy of a LoD it reads.
enum class Side { kHost, kDevice };

inline const int64_t* InnermostOn(Side side, const Operand& x) {
  return side == Side::kHost ? x.lod.innermost().data() : x.DeviceInnermost();
}

// Holds only pointers and numbers, so CUDA kernels take it by value.
struct Sequences {
  // The innermost level of x's LoD.
  static Sequences Ragged(const Operand& x, Side side = Side::kHost) {
    return {.count = x.lod.sequences(), .offsets = InnermostOn(side, x)};
  }
  // `count` sequences of `steps` rows, or of as many as `lengths` says if that is not null.
  static Sequences Padded(int64_t count, int64_t steps, const Operand* lengths = nullptr,
                          bool time_major = false) {
    return {.count = count,
            .lengths = lengths != nullptr ? lengths->data : nullptr,
            .wide_lengths = lengths != nullptr && lengths->dtype == DType::kInt64,
            .steps = steps,
            .time_major = time_major};
  }
  // For ops that take either form: [sequences, steps, ...] if there are lengths, else a LoD.
  static Sequences Of(const Operand& x, const Operand* lengths, Side side = Side::kHost) {
    return lengths != nullptr ? Padded(x.shape[0], x.shape[1], lengths) : Ragged(x, side);
  }

  // As the user gave it, which for a padded batch may not fit.
  LODE_HOST_DEVICE int64_t StatedLength(int64_t s) const {
    if (offsets != nullptr) return offsets[s + 1] - offsets[s];
    if (lengths == nullptr) return steps;
    return wide_lengths ? static_cast<const int64_t*>(lengths)[s]
                        : static_cast<const int32_t*>(lengths)[s];
  }
  // Always safe to use, as a GPU carries on after reporting a bad length.
  LODE_HOST_DEVICE int64_t Length(int64_t s) const {
    const int64_t length = StatedLength(s);
    return offsets != nullptr || (length >= 0 && length <= steps) ? length : 0;
  }
  LODE_HOST_DEVICE int64_t Row(int64_t s, int64_t step) const {
    if (offsets != nullptr) return offsets[s] + step;
    return time_major ? step * count + s : s * steps + step;
  }

  // On the host, fails if a stated length does not fit.
  absl::Status CheckLengths() const;

  int64_t count = 0;
  const int64_t* offsets = nullptr;
  const void* lengths = nullptr;
  bool wide_lengths = false;
  int64_t steps = 0;
  bool time_major = false;
};

// The sequence that holds `row`, among `count` with these offsets.
LODE_HOST_DEVICE inline int64_t SequenceHolding(int64_t row, const int64_t* offsets,
                                                int64_t count) {
  int64_t low = 0;
  for (int64_t high = count; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    (offsets[middle] <= row ? low : high) = middle;
  }
  return low;
}

// The length of the longest innermost sequence, or kUnknown.
int64_t LongestSequence(const LoD& lod);

// These word errors for CPU and CUDA kernels alike.
absl::Status BadSequenceLength(int64_t length, int64_t position, int64_t steps);
absl::Status BadScatterColumn(int64_t column, int64_t row, int64_t columns);

// The rest are for Infer.

// Fails unless `input` has one value for each of `count` things, which `each` names.
absl::Status CheckOneValueEach(const char* slot, const Operand& input, int64_t count,
                               const char* each = "sequence");

// Fails if a LoD would have too many sequences, which `things` names. Offsets do not count towards
// a run's memory, and a mere size or offset in a file can ask for any number of them.
absl::Status CheckSequenceCount(int64_t count, const char* things);

// Fails unless `input` has a LoD. A rewrite cannot be sure of that, as a run drops any LoD that no
// longer fits its rows.
absl::Status CheckRagged(const char* slot, const Operand& input);

// Checks an input that Sequences::Of will read, and returns the number of its sequences.
absl::StatusOr<int64_t> CountSequences(const char* slot, const Operand& x, const char* lengths_slot,
                                       const Operand* lengths);

// The rows that Sequences::Of indexes, with those of padding.
inline int64_t RowsWithPadding(const Operand& x, const Operand* lengths) {
  return x.shape.Product(0, lengths != nullptr ? 2 : 1);
}

// Gives `out` a LoD of which only the depth is known, and so an unknown number of rows.
inline absl::Status LeaveRowsUnknown(Operand& out, int levels) {
  out.shape[0] = kUnknown;
  out.lod = LoD::Unknown(levels);
  return absl::OkStatus();
}

}  // namespace lode::kernels
