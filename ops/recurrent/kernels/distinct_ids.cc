#include <algorithm>
#include <bit>

#include "ops/nn/args.h"
#include "ops/nn/kernels/embedding.h"
#include "ops/recurrent/args.h"

namespace lode::kernels {

absl::Status Infer(const CheckedIdsArgs& op) {
  op.out.ShapeLike(op.ids);
  return CheckRank("W", op.table, 2);
}

absl::Status RunCpu(const CheckedIdsArgs& op) {
  LODE_ASSIGN_OR_RETURN(const int64_t* rows, RowsOfIds(op.ids, -1, op.table.rows(), op.scratch));
  std::copy_n(rows, op.out.numel(), op.out.as<int64_t>());
  return absl::OkStatus();
}

absl::Status Infer(const DistinctIdsArgs& op) {
  op.distinct.shape = op.ids.shape;
  op.positions.ShapeLike(op.ids);
  return CheckRank("W", op.table, 2);
}

absl::Status RunCpu(const DistinctIdsArgs& op) {
  // An open hash table of positions in `distinct`, which is never more than a quarter full.
  constexpr int64_t kFree = -1;
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const int bits = std::bit_width(static_cast<uint64_t>(op.ids.rows())) + 2;
  const int64_t buckets = int64_t{1} << bits;
  auto* table = op.scratch.Take<int64_t>(buckets);
  std::fill_n(table, buckets, kFree);
  auto* distinct = op.distinct.as<int64_t>();
  int64_t count = 0;
  for (int64_t row = 0; row < op.ids.rows(); ++row) {
    const int64_t id = op.ids.as<int64_t>()[row];
    if ((id < 0 || id >= op.table.rows()) && !IsPaddingId(id, op.attrs.padding_idx)) {
      return IdOutsideTable(id, row, op.table.rows());
    }
    uint64_t bucket = id * kGoldenRatio >> (64 - bits);
    while (table[bucket] != kFree && distinct[table[bucket]] != id)
      bucket = (bucket + 1) & (buckets - 1);
    if (table[bucket] == kFree) distinct[table[bucket] = count++] = id;
    op.positions.as<int64_t>()[row] = table[bucket];
  }
  op.distinct.shape[0] = count;
  return absl::OkStatus();
}

}  // namespace lode::kernels
