// The gradient of a table as the rows that were used. Its cost does not depend on the table's size.
#include <algorithm>
#include <bit>
#include <cstddef>

#include "ops/nn/kernels/embedding.h"
#include "ops/optimizer/kernels/update.h"

namespace lode::kernels {
namespace {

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

absl::Status MergeRows(const MergeRowsArgs& op, bool tuned) {
  std::fill_n(op.values.as<std::byte>(), op.values.byte_size(), std::byte{0});
  RowNumbers numbers(op.rows.as<int64_t>(), op.rows.rows(), op.scratch);
  for (size_t i = 0; i < op.ids.size(); ++i) {
    LODE_ASSIGN_OR_RETURN(int64_t* const first,
                          RowsOfIds(*op.ids[i], op.attrs.padding_idx[i], op.w.rows(), op.scratch));
    const absl::Span<int64_t> rows = absl::MakeSpan(first, op.ids[i]->numel());
    for (int64_t& row : rows) row = row < 0 ? row : numbers.Of(row);
    AddToRows(*op.grad[i], rows, op.values, tuned);
  }
  const int64_t unused = op.rows.rows() - numbers.count();
  std::fill_n(op.rows.as<int64_t>() + numbers.count(), unused, kNoRow);
  return absl::OkStatus();
}

}  // namespace

absl::Status Infer(const MergeRowsArgs& op) {
  LODE_RETURN_IF_ERROR(CheckLookupGradients(op.w, op.ids, op.grad, op.attrs.padding_idx));
  int64_t most = 0;
  for (const Operand* ids : op.ids) most = AddSizes(most, ids->numel());
  op.rows.dtype = DType::kInt64;
  op.rows.shape = {most};
  op.values.shape = {most, op.w.shape[1]};
  return absl::OkStatus();
}

absl::Status RunCpu(const MergeRowsArgs& op) { return MergeRows(op, /*tuned=*/false); }
absl::Status RunTuned(const MergeRowsArgs& op) { return MergeRows(op, /*tuned=*/true); }

}  // namespace lode::kernels
