#include "ops/creation/kernels/diagonals.h"

#include <algorithm>
#include <cstdlib>

#include "ops/creation/args.h"
#include "ops/shape/kernels/copier.h"

namespace lode::kernels {
namespace {

int64_t DiagonalLength(int64_t rows, int64_t columns, int64_t offset) {
  if (!Known(rows) || !Known(columns)) return kUnknown;
  return std::max<int64_t>(
      std::min(rows + std::min<int64_t>(offset, 0), columns - std::max<int64_t>(offset, 0)), 0);
}

absl::Status CheckMatrixAxes(int rank, int64_t offset, int64_t row_axis, int64_t column_axis) {
  LODE_REQUIRE(offset >= INT32_MIN && offset <= INT32_MAX, "offset ", offset, " is beyond int32");
  LODE_ASSIGN_OR_RETURN(const int first, CheckAxis(row_axis, rank));
  LODE_ASSIGN_OR_RETURN(const int second, CheckAxis(column_axis, rank));
  LODE_REQUIRE(first != second, "axes ", row_axis, " and ", column_axis, " of a tensor of rank ",
               rank, " are the same, but a diagonal needs two");
  return absl::OkStatus();
}

absl::StatusOr<Shape> ShapeOfDiagonals(const Shape& shape, int64_t offset, int64_t row_axis,
                                       int64_t column_axis) {
  LODE_RETURN_IF_ERROR(CheckMatrixAxes(shape.rank(), offset, row_axis, column_axis));
  const int first = WrapAxis(row_axis, shape.rank());
  const int second = WrapAxis(column_axis, shape.rank());
  Shape diagonals;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis != first && axis != second) diagonals.Append(shape[axis]);
  }
  return diagonals.Append(DiagonalLength(shape[first], shape[second], offset));
}

// How many elements of a matrix are on or below a diagonal.
int64_t LowerTriangleSize(int64_t rows, int64_t columns, int64_t offset) {
  offset = std::clamp(offset, -rows, columns);
  const auto staircase = [&](int64_t steps) {  // Its steps grow by one until they fill a row.
    const int64_t growing = std::clamp<int64_t>(steps, 0, columns);
    return growing * (growing + 1) / 2 + std::max<int64_t>(steps - columns, 0) * columns;
  };
  return staircase(rows + offset) - staircase(offset);
}

}  // namespace

StridedView DiagonalOf(const Operand& tensor, int64_t offset, int64_t row_axis,
                       int64_t column_axis) {
  const StridedView whole(tensor);
  const int first = WrapAxis(row_axis, whole.rank);
  const int second = WrapAxis(column_axis, whole.rank);
  const int64_t length = DiagonalLength(whole.sizes[first], whole.sizes[second], offset);
  const int64_t row = std::clamp<int64_t>(-offset, 0, whole.sizes[first]);
  const int64_t column = std::clamp<int64_t>(offset, 0, whole.sizes[second]);
  StridedView diagonal =
      whole.Narrowed(first, row, length).Narrowed(second, column, length).WithoutAxes();
  for (int axis = 0; axis < whole.rank; ++axis) {
    if (axis != first && axis != second) diagonal.AddAxis(whole.sizes[axis], whole.strides[axis]);
  }
  return diagonal.AddAxis(length, whole.strides[first] + whole.strides[second]);
}

absl::Status Infer(const DiagonalArgs& op) {
  const DiagonalAttrs& a = op.attrs;
  LODE_ASSIGN_OR_RETURN(op.out.shape, ShapeOfDiagonals(op.input.shape, a.offset, a.axis1, a.axis2));
  const auto size = [&](int64_t axis) { return op.input.shape[WrapAxis(axis, op.input.rank())]; };
  LODE_REQUIRE(!a.square || Compatible(size(a.axis1), size(a.axis2)), "axes ", a.axis1, " and ",
               a.axis2, " of shape ", op.input.shape, " must have the same size");
  return absl::OkStatus();
}

absl::Status RunCopies(const DiagonalArgs& op, Copier& copier) {
  const DiagonalAttrs& a = op.attrs;
  return copier.Copy(StridedView(op.out), DiagonalOf(op.input, a.offset, a.axis1, a.axis2));
}

absl::Status Infer(const DiagEmbedArgs& op) {
  const DiagEmbedAttrs& a = op.attrs;
  const int rank = op.input.rank() + 1;
  LODE_REQUIRE(rank > 1, "Input is 0-d, but needs an axis to lay along the diagonal");
  LODE_RETURN_IF_ERROR(CheckMatrixAxes(rank, a.offset, a.dim1, a.dim2));
  const int64_t side = AddSizes(op.input.shape.back(), std::abs(a.offset));
  op.out.shape = {};
  for (int axis = 0, other = 0; axis < rank; ++axis) {
    const bool of_matrix = axis == WrapAxis(a.dim1, rank) || axis == WrapAxis(a.dim2, rank);
    op.out.shape.Append(of_matrix ? side : op.input.shape[other++]);
  }
  return absl::OkStatus();
}

absl::Status RunCopies(const DiagEmbedArgs& op, Copier& copier) {
  const DiagEmbedAttrs& a = op.attrs;
  LODE_RETURN_IF_ERROR(copier.Zero(StridedView(op.out)));
  return copier.Copy(DiagonalOf(op.out, a.offset, a.dim1, a.dim2), StridedView(op.input));
}

absl::Status Infer(const FillDiagonalTensorArgs& op) {
  const FillDiagonalTensorAttrs& a = op.attrs;
  LODE_ASSIGN_OR_RETURN(const Shape filled, ShapeOfDiagonals(op.x.shape, a.offset, a.dim1, a.dim2));
  op.out.ShapeLike(op.x);
  // Paddle's Python gives the diagonal of one matrix as a row.
  const bool as_row = filled.rank() == 1 && op.y.rank() == 2;
  return CheckShape("Y", op.y, as_row ? Shape{1, filled[0]} : filled);
}

absl::Status RunCopies(const FillDiagonalTensorArgs& op, Copier& copier) {
  const FillDiagonalTensorAttrs& a = op.attrs;
  LODE_RETURN_IF_ERROR(copier.CopyUnlessInPlace(op.out, op.x));
  const StridedView diagonals = DiagonalOf(op.out, a.offset, a.dim1, a.dim2);
  const Shape shape(absl::MakeConstSpan(diagonals.sizes, diagonals.rank));
  return copier.Copy(diagonals, {op.y.data, op.y.dtype, shape});
}

absl::Status Infer(const TriangleIndicesArgs& op) {
  const TriangleIndicesAttrs& a = op.attrs;
  LODE_REQUIRE(a.dtype == DType::kInt32 || a.dtype == DType::kInt64, "dtype is ", a.dtype,
               ", but must be int32 or int64");
  LODE_REQUIRE(std::min(a.rows, a.columns) >= 0 && std::max(a.rows, a.columns) <= INT32_MAX,
               "the matrix is ", a.rows, " by ", a.columns, ", but each side must be from 0 to ",
               INT32_MAX);
  LODE_REQUIRE(a.offset >= INT32_MIN && a.offset <= INT32_MAX, "offset ", a.offset,
               " is beyond int32");
  op.out.dtype = a.dtype;
  op.out.shape = {2, a.kind == TriangleIndicesKind::kTrilIndices
                         ? LowerTriangleSize(a.rows, a.columns, a.offset)
                         : LowerTriangleSize(a.columns, a.rows, -a.offset)};
  return absl::OkStatus();
}

absl::Status RunCpu(const TriangleIndicesArgs& op) {
  const TriangleIndicesAttrs& a = op.attrs;
  const bool lower = a.kind == TriangleIndicesKind::kTrilIndices;
  const int64_t count = op.out.shape[1];
  VisitIndex(a.dtype, [&]<class T>(T) {
    T* out = op.out.as<T>();
    for (int64_t i = 0, row = lower ? std::max<int64_t>(-a.offset, 0) : 0; i < count; ++row) {
      const int64_t begin = lower ? 0 : std::max<int64_t>(row + a.offset, 0);
      const int64_t end = lower ? std::min(row + a.offset + 1, a.columns) : a.columns;
      for (int64_t column = begin; column < end; ++column, ++i) {
        out[i] = static_cast<T>(row);
        out[count + i] = static_cast<T>(column);
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
