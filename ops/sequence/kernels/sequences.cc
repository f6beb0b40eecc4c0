#include "ops/sequence/kernels/sequences.h"

#include <algorithm>

namespace lode::kernels {

absl::Status Sequences::CheckLengths() const {
  for (int64_t s = 0; s < count; ++s) {
    if (StatedLength(s) != Length(s)) return BadSequenceLength(StatedLength(s), s, steps);
  }
  return absl::OkStatus();
}

int64_t LongestSequence(const LoD& lod) {
  if (!lod.known()) return kUnknown;
  const absl::Span<const int64_t> offsets = lod.innermost();
  int64_t longest = 0;
  for (size_t s = 1; s < offsets.size(); ++s) {
    longest = std::max(longest, offsets[s] - offsets[s - 1]);
  }
  return longest;
}

absl::Status BadSequenceLength(int64_t length, int64_t position, int64_t steps) {
  return Invalid("length ", length, " at position ", position, " does not fit the ", steps,
                 " padded steps; use 0 to ", steps);
}

absl::Status BadScatterColumn(int64_t column, int64_t row, int64_t columns) {
  return Invalid("id ", column, " at row ", row, " is outside the ", columns, " columns of X");
}

absl::Status CheckOneValueEach(const char* slot, const Operand& input, int64_t count,
                               const char* each) {
  LODE_REQUIRE(Compatible(input.numel(), count), "input ", slot, " has shape ", input.shape,
               ", but must hold ", count, " values, one for each ", each);
  return absl::OkStatus();
}

absl::Status CheckSequenceCount(int64_t count, const char* things) {
  constexpr int64_t kMaxSequences = 1 << 24;
  LODE_REQUIRE(count <= kMaxSequences, "there are ", count, " ", things, ", but may be at most ",
               kMaxSequences, "; use a smaller batch");
  return absl::OkStatus();
}

absl::Status CheckRagged(const char* slot, const Operand& input) {
  LODE_REQUIRE(!input.lod.empty(), "input ", slot,
               " has no LoD, but must be a batch of sequences; give it offsets");
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CountSequences(const char* slot, const Operand& x, const char* lengths_slot,
                                       const Operand* lengths) {
  if (lengths == nullptr) {
    LODE_REQUIRE(!x.lod.empty(), "input ", slot, " has no LoD, but must be a batch of sequences; ",
                 "give it offsets, or pad it and give ", lengths_slot);
    return x.lod.sequences();
  }
  LODE_REQUIRE(x.rank() >= 2, "input ", slot, " has shape ", x.shape, ", but with ", lengths_slot,
               " it must be padded to [sequences, steps, ...]");
  LODE_RETURN_IF_ERROR(CheckOneValueEach(lengths_slot, *lengths, x.rows()));
  return x.rows();
}

}  // namespace lode::kernels
