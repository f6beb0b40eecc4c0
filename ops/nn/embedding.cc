#include "ops/nn/embedding.h"

#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

#include "framework/base/parallel.h"
#include "framework/graph/translation.h"
#include "ops/nn/args.h"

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

absl::Status TranslateLookupTable(Translation& translation) {
  std::string ids = translation.Input("Ids");
  // Unlike a squeeze, a reshape refuses a last size other than 1, but it needs the rank.
  if (const Operand* type = translation.TypeOf(ids); type != nullptr && type->rank() > 1) {
    ids = translation.Emit("reshape2", {{"X", {ids}}},
                           {{"shape", std::vector<int32_t>(type->rank() - 1, 0)}});
  } else {
    ids = translation.Emit("squeeze2", {{"X", {ids}}}, {{"axes", std::vector<int32_t>{-1}}});
  }
  translation.Emit("lookup_table_v2", {{"W", {translation.Input("W")}}, {"Ids", {ids}}},
                   {{"padding_idx", translation.Integer("padding_idx", -1)},
                    {"is_sparse", translation.Integer("is_sparse", 0) != 0}},
                   translation.Output("Out"));
  return absl::OkStatus();
}

}  // namespace lode::kernels
