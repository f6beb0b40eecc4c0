#include <algorithm>
#include <cmath>

#include "ops/creation/args.h"
#include "ops/creation/kernels/diagonals.h"
#include "ops/shape/kernels/constants.h"
#include "ops/shape/kernels/entries.h"

namespace lode::kernels {

absl::Status Infer(const EyeArgs& op) {
  const int64_t rows = op.attrs.num_rows;
  const int64_t columns = op.attrs.num_columns == -1 ? rows : op.attrs.num_columns;
  op.out.dtype = op.attrs.dtype;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfEntries("[num_rows, num_columns]", {rows, columns}));
  return absl::OkStatus();
}

absl::Status RunCopies(const EyeArgs& op, Copier& copier) {
  LODE_RETURN_IF_ERROR(FillWith(StridedView(op.out), op.out.dtype, 0.0, copier));
  return FillWith(DiagonalOf(op.out, 0), op.out.dtype, 1.0, copier);
}

absl::Status Infer(const DiagArgs& op) {
  const int64_t offset = op.attrs.offset;
  LODE_REQUIRE(op.x.rank() <= 2, "X has shape ", op.x.shape, ", but must be a vector or a matrix");
  LODE_REQUIRE(offset >= INT32_MIN && offset <= INT32_MAX, "offset ", offset, " is beyond int32");
  if (op.x.rank() < 2) {
    const int64_t side = AddSizes(op.x.numel(), std::abs(offset));
    op.out.shape = {side, side};
  } else if (op.x.shape.known()) {
    const int64_t rows = op.x.shape[0] + std::min<int64_t>(offset, 0);
    const int64_t columns = op.x.shape[1] - std::max<int64_t>(offset, 0);
    op.out.shape = {std::max<int64_t>(std::min(rows, columns), 0)};
  } else {
    op.out.shape = {kUnknown};
  }
  return absl::OkStatus();
}

absl::Status RunCopies(const DiagArgs& op, Copier& copier) {
  if (op.x.rank() == 2) return copier.Copy(StridedView(op.out), DiagonalOf(op.x, op.attrs.offset));
  LODE_RETURN_IF_ERROR(
      FillWith<double>(StridedView(op.out), op.out.dtype, op.attrs.padding_value, copier));
  return copier.Copy(DiagonalOf(op.out, op.attrs.offset), {op.x.data, op.x.dtype, {op.x.numel()}});
}

}  // namespace lode::kernels
