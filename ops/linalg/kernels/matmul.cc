#include "ops/linalg/kernels/matmul.h"

#include <algorithm>
#include <utility>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/scalar.h"
#include "ops/simd/matmul/gemm.h"

namespace lode::kernels {
namespace {

// The last two axes of an operand, after any transposition.
struct MatrixSizes {
  int64_t rows;
  int64_t columns;
};

MatrixSizes LastTwoAxes(const Shape& shape, bool transposed) {
  const int64_t rows = shape[shape.rank() - 2];
  return transposed ? MatrixSizes{shape.back(), rows} : MatrixSizes{rows, shape.back()};
}

// A vector is a row on the left and a column on the right, transposed or not.
MatrixSizes LeftMatrix(const Shape& x, const MatmulAttrs& attrs) {
  return x.rank() == 1 ? MatrixSizes{1, x[0]} : LastTwoAxes(x, attrs.trans_x);
}

MatrixSizes RightMatrix(const Shape& y, const MatmulAttrs& attrs) {
  return y.rank() == 1 ? MatrixSizes{y[0], 1} : LastTwoAxes(y, attrs.trans_y);
}

int BatchRank(const Shape& x, const Shape& y) { return std::max({x.rank(), y.rank(), 2}) - 2; }

// An operand's size along one of the product's `batch_rank` batch axes.
int64_t BatchSizeAt(const Shape& shape, int axis, int batch_rank) {
  const int own_axis = axis - batch_rank + shape.rank() - 2;
  return own_axis < 0 ? 1 : shape[own_axis];
}

template <class T>
void MultiplyPlainly(const MatmulLayout& layout, const T* x, const T* y, T* out) {
  for (int64_t row = 0; row < layout.m; ++row, out += layout.row_strides.out) {
    std::fill_n(out, layout.n, 0);
    for (int64_t i = 0; i < layout.k; ++i) {
      const T factor = x[row * layout.row_strides.x + i * layout.column_strides.x];
      const T* y_row = y + i * layout.row_strides.y;
      for (int64_t column = 0; column < layout.n; ++column) {
        out[column] = Plus(out[column], Times(factor, y_row[column * layout.column_strides.y]));
      }
    }
  }
}

void MultiplyBatch(const MatmulLayout& layout, const float* x, const float* y, float* out,
                   float scale) {
  // Up to this many multiplications, plain loops end before the vector kernel has started.
  constexpr int64_t kTinyProduct = 32;
  const int64_t cost = layout.m * layout.k * layout.n;
  const auto multiply = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const MatmulLayout::Steps at = layout.At(i);
      if (cost <= kTinyProduct && scale == 1) {
        MultiplyPlainly(layout, x + at.x, y + at.y, out + at.out);
      } else {
        simd::GemmUnpacked({layout.m, layout.k, layout.n},
                           {x + at.x, layout.row_strides.x, layout.column_strides.x},
                           {y + at.y, layout.row_strides.y, layout.column_strides.y}, out + at.out,
                           layout.row_strides.out, {.scale = scale});
      }
    }
  };
  // With few products, the threads share each one.
  if (layout.products < ThreadCount()) return multiply(0, layout.products);
  ParallelRanges(layout.products, cost / 4 + 1, multiply);
}

}  // namespace

absl::Status InferMatmul(const Operand& x, const Shape& y, const MatmulAttrs& attrs, Operand& out) {
  LODE_REQUIRE(x.rank() > 0 && y.rank() > 0, "X has shape ", x.shape, " and Y has shape ", y,
               ", but neither may be 0-d; use elementwise_mul for a scalar");
  const MatrixSizes left = LeftMatrix(x.shape, attrs);
  const MatrixSizes right = RightMatrix(y, attrs);
  LODE_REQUIRE(Compatible(left.columns, right.rows), "X of shape ", x.shape,
               attrs.trans_x ? ", transposed," : "", " has ", left.columns,
               " columns, but Y of shape ", y, attrs.trans_y ? ", transposed," : "", " has ",
               right.rows, " rows; they must be equal");
  const int batch_rank = BatchRank(x.shape, y);
  out.shape = {};
  for (int axis = 0; axis < batch_rank; ++axis) {
    const int64_t a = BatchSizeAt(x.shape, axis, batch_rank);
    const int64_t b = BatchSizeAt(y, axis, batch_rank);
    LODE_REQUIRE(a == 1 || b == 1 || Compatible(a, b), "X has shape ", x.shape, " and Y has shape ",
                 y, ", but their batch sizes ", a, " and ", b, " must be equal, or one of them 1");
    out.shape.Append(a == 1 || (!Known(a) && b != 1) ? b : a);
  }
  if (x.rank() > 1) out.shape.Append(left.rows);
  if (y.rank() > 1) out.shape.Append(right.columns);
  const bool keeps_rows = x.rank() >= y.rank() && x.rank() > (attrs.trans_x ? 2 : 1);
  if (keeps_rows) out.lod = x.lod;
  return absl::OkStatus();
}

Shape Reordered(const Shape& shape, absl::Span<const int64_t> order) {
  Shape result = shape;
  for (int i = 0; i < std::ssize(order); ++i) result[i] = shape[static_cast<int>(order[i])];
  return result;
}

absl::StatusOr<Shape> ReorderedMatrices(const Shape& shape, absl::Span<const int64_t> order) {
  const bool fits = shape.rank() >= 2 && (order.empty() || std::ssize(order) == shape.rank());
  LODE_REQUIRE(fits, "shape ", shape,
               " lacks the rank that was foreseen for it; check the shapes of the feeds");
  return Reordered(shape, order);
}

Matrices::Matrices(const Shape& dense, absl::Span<const int64_t> order, bool transposed)
    : sizes(dense), strides(dense) {
  int64_t stride = 1;
  for (int axis = dense.rank() - 1; axis >= 0; stride *= dense[axis--]) strides[axis] = stride;
  for (Shape* numbers : {&sizes, &strides}) {
    if (!order.empty()) *numbers = Reordered(*numbers, order);
    if (transposed) std::swap((*numbers)[sizes.rank() - 2], (*numbers)[sizes.rank() - 1]);
  }
}

Matrices Matrices::BeforeReordering(const Shape& dense, absl::Span<const int64_t> order) {
  int64_t inverse[Shape::kMaxRank] = {};
  for (int i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return Matrices(dense, {inverse, order.size()});
}

MatmulLayout::MatmulLayout(const MatmulArgs& op) {
  const Matrices x =
      op.x.rank() == 1 ? Matrices({1, op.x.shape[0]}) : Matrices(op.x.shape, {}, op.attrs.trans_x);
  const Matrices y =
      op.y.rank() == 1 ? Matrices({op.y.shape[0], 1}) : Matrices(op.y.shape, {}, op.attrs.trans_y);
  Shape out = op.out.shape.Slice(0, BatchRank(op.x.shape, op.y.shape));
  Arrange(x, y, Matrices(out.Append(x.Size(1)).Append(y.Size(0))));
}

MatmulLayout::MatmulLayout(const StridedMatmulArgs& op) {
  Arrange(Matrices(op.x.shape, op.attrs.x_order, op.attrs.trans_x),
          Matrices(op.y.shape, op.attrs.y_order, op.attrs.trans_y),
          Matrices::BeforeReordering(op.out.shape, op.attrs.out_order));
}

void MatmulLayout::Arrange(const Matrices& x, const Matrices& y, const Matrices& out) {
  m = x.Size(1);
  k = x.Size(0);
  n = y.Size(0);
  row_strides = {x.Stride(1), y.Stride(1), out.Stride(1)};
  column_strides = {x.Stride(0), y.Stride(0), 1};
  const auto continues = [](const Steps& outer, int64_t size, const Steps& inner) {
    return outer.x == size * inner.x && outer.y == size * inner.y && outer.out == size * inner.out;
  };
  for (int back = 2; back < out.sizes.rank(); ++back) {
    const BatchAxis next = {out.Size(back),
                            {x.BroadcastStride(back), y.BroadcastStride(back), out.Stride(back)}};
    if (next.size == 1) continue;
    if (column_strides.x == 1 && continues(next.strides, m, {row_strides.x, 0, row_strides.out})) {
      m *= next.size;
      continue;
    }
    products *= next.size;
    BatchAxis& last = batch[std::max(batch_rank - 1, 0)];
    if (batch_rank > 0 && continues(next.strides, last.size, last.strides)) {
      last.size *= next.size;
    } else {
      batch[batch_rank++] = next;
    }
  }
}

MatmulLayout::Steps MatmulLayout::At(int64_t index) const {
  Steps at;
  for (const auto& [size, strides] : absl::MakeSpan(batch, batch_rank)) {
    const int64_t position = index % size;
    at = {at.x + position * strides.x, at.y + position * strides.y,
          at.out + position * strides.out};
    index /= size;
  }
  return at;
}

absl::Status Infer(const MatmulArgs& op) { return InferMatmul(op.x, op.y.shape, op.attrs, op.out); }

absl::Status RunCpu(const MatmulArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  const MatmulLayout layout(op);
  VisitNumber(op.x.dtype, [&]<class T>(T) {
    for (int64_t i = 0; i < layout.products; ++i) {
      const MatmulLayout::Steps at = layout.At(i);
      MultiplyPlainly(layout, op.x.as<T>() + at.x, op.y.as<T>() + at.y, op.out.as<T>() + at.out);
    }
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const MatmulArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  MultiplyBatch(MatmulLayout(op), op.x.as<float>(), op.y.as<float>(), op.out.as<float>(), 1);
  return absl::OkStatus();
}

absl::Status Infer(const StridedMatmulArgs& op) {
  const StridedMatmulAttrs& attrs = op.attrs;
  LODE_ASSIGN_OR_RETURN(const Shape x, ReorderedMatrices(op.x.shape, attrs.x_order));
  LODE_ASSIGN_OR_RETURN(const Shape y, ReorderedMatrices(op.y.shape, attrs.y_order));
  LODE_RETURN_IF_ERROR(InferMatmul({.shape = x}, y, {attrs.trans_x, attrs.trans_y}, op.out));
  LODE_ASSIGN_OR_RETURN(op.out.shape, ReorderedMatrices(op.out.shape, attrs.out_order));
  return absl::OkStatus();
}

absl::Status RunCpu(const StridedMatmulArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  MultiplyBatch(MatmulLayout(op), op.x.as<float>(), op.y.as<float>(), op.out.as<float>(),
                op.attrs.scale);
  return absl::OkStatus();
}

}  // namespace lode::kernels
