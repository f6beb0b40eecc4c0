// The gradient of a table as the rows that were used. Its cost does not depend on the table's size.
#include <algorithm>
#include <cstddef>

#include "ops/nn/kernels/embedding.h"
#include "ops/optimizer/kernels/row_numbers.h"
#include "ops/optimizer/kernels/update.h"

namespace lode::kernels {
namespace {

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
