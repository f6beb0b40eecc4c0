#include <cstddef>
#include <cstring>

#include "framework/base/parallel.h"
#include "ops/nn/args.h"
#include "ops/nn/kernels/embedding.h"

namespace lode::kernels {

absl::StatusOr<Shape> LookupShape(const Operand& table, const Operand& ids) {
  LODE_REQUIRE(ids.rank() < Shape::kMaxRank, "input Ids has shape ", ids.shape,
               ", so the result would have more than ", Shape::kMaxRank, " dimensions");
  return Shape(ids.shape).Append(table.shape[1]);
}

absl::Status Infer(const LookupTableArgs& op) {
  LODE_RETURN_IF_ERROR(CheckRank("W", op.w, 2));
  LODE_ASSIGN_OR_RETURN(op.out.shape, LookupShape(op.w, op.ids));
  op.out.lod = op.ids.lod;
  return absl::OkStatus();
}

absl::Status RunCpu(const LookupTableArgs& op) {
  const int64_t count = op.ids.numel();
  const auto row_bytes = static_cast<int64_t>(op.w.row_bytes());
  const auto* table = op.w.as<std::byte>();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t id = op.ids.IndexAt(i);
    if ((id < 0 || id >= op.w.rows()) && !IsPaddingId(id, op.attrs.padding_idx)) {
      return IdOutsideTable(id, i / IdsPerRow(op.ids), op.w.rows());
    }
  }
  if (row_bytes == 0) return absl::OkStatus();
  ParallelRanges(count, row_bytes, [&](int64_t begin, int64_t end) {
    // A large table is not in the cache, and the hardware cannot guess which rows come next.
    constexpr int64_t kLookAhead = 8;
    for (int64_t i = begin; i < end; ++i) {
      if (const int64_t next = i + kLookAhead < end ? op.ids.IndexAt(i + kLookAhead) : -1;
          next >= 0 && next < op.w.rows()) {
        __builtin_prefetch(table + next * row_bytes);
      }
      const int64_t id = op.ids.IndexAt(i);
      std::byte* out = op.out.as<std::byte>() + i * row_bytes;
      if (IsPaddingId(id, op.attrs.padding_idx)) {
        std::memset(out, 0, row_bytes);
      } else {
        std::memcpy(out, table + id * row_bytes, row_bytes);
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
