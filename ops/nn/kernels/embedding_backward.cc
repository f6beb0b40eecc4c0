// The gradient of a table, as a whole table. ops/optimizer/kernels/merge_rows.cc gives it as rows.
#include <algorithm>
#include <cstddef>
#include <vector>

#include "ops/nn/args.h"
#include "ops/nn/kernels/embedding.h"
#include "ops/simd/arrays/update.h"

namespace lode::kernels {
namespace {

absl::Status ScatterLookups(InputList ids, InputList gradients,
                            absl::Span<const int64_t> padding_ids, Operand& table, Scratch& scratch,
                            bool tuned) {
  std::fill_n(table.as<std::byte>(), table.byte_size(), std::byte{0});
  for (size_t i = 0; i < ids.size(); ++i) {
    LODE_ASSIGN_OR_RETURN(const int64_t* rows,
                          RowsOfIds(*ids[i], padding_ids[i], table.rows(), scratch));
    AddToRows(*gradients[i], absl::MakeSpan(rows, ids[i]->numel()), table, tuned);
  }
  return absl::OkStatus();
}

absl::Status ScatterLookup(const LookupTableBackwardArgs& op, bool tuned) {
  if (op.d_w == nullptr) return absl::OkStatus();
  return ScatterLookups({&op.ids}, {&op.d_out}, {op.attrs.padding_idx}, *op.d_w, op.scratch, tuned);
}

}  // namespace

absl::Status CheckLookupGradients(const Operand& table, InputList ids, InputList gradients,
                                  const std::vector<int64_t>& padding_ids) {
  LODE_RETURN_IF_ERROR(CheckRank("W", table, 2));
  LODE_REQUIRE(gradients.size() == ids.size() && padding_ids.size() == ids.size(), "there are ",
               ids.size(), " tensors of ids, ", gradients.size(), " gradients and ",
               padding_ids.size(), " values of padding_idx, but each lookup needs one of each");
  for (size_t i = 0; i < ids.size(); ++i) {
    LODE_ASSIGN_OR_RETURN(const Shape vectors, LookupShape(table, *ids[i]));
    LODE_RETURN_IF_ERROR(CheckShape("Grad", *gradients[i], vectors));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t*> RowsOfIds(const Operand& ids, int64_t padding_idx, int64_t table_rows,
                                   Scratch& scratch) {
  const int64_t count = ids.numel();
  auto* rows = scratch.Take<int64_t>(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t id = ids.IndexAt(i);
    const bool padding = IsPaddingId(id, padding_idx);
    if (!padding && (id < 0 || id >= table_rows)) {
      return IdOutsideTable(id, i / IdsPerRow(ids), table_rows);
    }
    rows[i] = padding ? -1 : id;
  }
  return rows;
}

void AddToRows(const Operand& gradient, absl::Span<const int64_t> rows, Operand& sums, bool tuned) {
  const int64_t width = sums.row_size();
  const int64_t count = std::ssize(rows);
  if (tuned) {
    return simd::AddToRows(gradient.as<float>(), rows.data(), count, width, sums.as<float>());
  }
  VisitFloat(sums.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t column = 0; rows[i] >= 0 && column < width; ++column) {
        sums.as<T>()[rows[i] * width + column] += gradient.as<T>()[i * width + column];
      }
    }
  });
}

absl::Status RunCpu(const LookupTableBackwardArgs& op) { return ScatterLookup(op, false); }
absl::Status RunTuned(const LookupTableBackwardArgs& op) { return ScatterLookup(op, true); }

absl::Status Infer(const ScatterRowsArgs& op) {
  op.out.shape = op.w.shape;
  return CheckLookupGradients(op.w, op.ids, op.grad, op.attrs.padding_idx);
}

absl::Status RunCpu(const ScatterRowsArgs& op) {
  return ScatterLookups(op.ids, op.grad, op.attrs.padding_idx, op.out, op.scratch, false);
}

absl::Status RunTuned(const ScatterRowsArgs& op) {
  return ScatterLookups(op.ids, op.grad, op.attrs.padding_idx, op.out, op.scratch, true);
}

}  // namespace lode::kernels
