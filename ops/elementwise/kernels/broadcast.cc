#include "ops/elementwise/kernels/broadcast.h"

#include <algorithm>

#include "framework/base/parallel.h"

namespace lode::kernels {
namespace {

// An input's size along each axis of the result.
class AlignedShape {
 public:
  AlignedShape(const Shape& shape, int result_rank, int64_t axis)
      : shape_(shape), start_(BroadcastStart(result_rank, shape.rank(), axis)) {}

  int64_t operator[](int axis) const {
    return axis >= start_ && axis < start_ + shape_.rank() ? shape_[axis - start_] : 1;
  }

 private:
  const Shape& shape_;
  int start_;
};

absl::Status CheckBroadcastAxis(const Shape& x, const Shape& y, int64_t axis) {
  const Shape& lower = x.rank() < y.rank() ? x : y;
  const int rank = std::max(x.rank(), y.rank());
  const int spare = rank - lower.rank();
  if (spare == 0 && Compatible(x, y)) return absl::OkStatus();
  // Older programs let trailing sizes of 1 hang over the end.
  int overhang = 0;
  while (spare > 0 && overhang < lower.rank() &&
         Compatible(lower[lower.rank() - 1 - overhang], 1)) {
    ++overhang;
  }
  LODE_REQUIRE(lower.rank() == 0 || (axis >= -spare - 1 && axis <= spare + overhang), "axis is ",
               axis, ", but for shapes ", x, " and ", y, " it must be from ", -spare - 1, " to ",
               spare);
  return absl::OkStatus();
}

}  // namespace

int BroadcastStart(int rank, int lower_rank, int64_t axis) {
  if (rank == lower_rank || lower_rank == 0) return 0;
  return static_cast<int>(axis < 0 ? rank - lower_rank + axis + 1 : axis);
}

Shape AlignedTo(int rank, const Shape& input, int64_t axis) {
  const AlignedShape sizes(input, rank, axis);
  Shape aligned;
  for (int i = 0; i < rank; ++i) aligned.Append(sizes[i]);
  return aligned;
}

absl::Status InferBroadcast(const Shape& x, const Shape& y, int64_t axis, Shape& out) {
  if (axis != -1) LODE_RETURN_IF_ERROR(CheckBroadcastAxis(x, y, axis));
  const int rank = std::max(x.rank(), y.rank());
  const AlignedShape left(x, rank, axis);
  const AlignedShape right(y, rank, axis);
  out = x.rank() == rank ? x : y;
  for (int i = 0; i < rank; ++i) {
    const int64_t a = left[i];
    const int64_t b = right[i];
    LODE_REQUIRE(a == 1 || b == 1 || Compatible(a, b), "shapes ", x, " and ", y,
                 " do not broadcast: sizes ", a, " and ", b, " must be equal, or one of them 1");
    out[i] = a == 1 || (!Known(a) && b != 1) ? b : a;
  }
  return absl::OkStatus();
}

Broadcast::Broadcast(const Shape& x, const Shape& y, int64_t axis) {
  const int full_rank = std::max(x.rank(), y.rank());
  const AlignedShape left(x, full_rank, axis);
  const AlignedShape right(y, full_rank, axis);
  Offsets dense = {1, 1};
  for (int i = full_rank - 1; i >= 0; --i) {
    const Axis next = {left[i] == 1 ? right[i] : left[i], left[i] == 1 ? 0 : dense.x,
                       right[i] == 1 ? 0 : dense.y};
    if (next.size == 1) continue;
    count *= next.size;
    dense = {dense.x * left[i], dense.y * right[i]};
    Axis& last = axes[std::max(rank - 1, 0)];
    if (rank > 0 && next.x_stride == last.x_stride * last.size &&
        next.y_stride == last.y_stride * last.size) {
      last.size *= next.size;
    } else {
      axes[rank++] = next;
    }
  }
}

void ForEachBlock(const Broadcast& layout, absl::FunctionRef<void(const BroadcastBlock&)> visit) {
  if (layout.count == 0) return;
  if (layout.rank <= 1) {
    return ParallelRanges(layout.count, 1, [&](int64_t begin, int64_t end) {
      visit({layout.At(begin), begin, 1, end - begin});
    });
  }
  const int64_t columns = layout.axes[0].size;
  const int64_t height = layout.axes[1].size;
  ParallelRanges(layout.count / columns, columns, [&](int64_t row, int64_t end) {
    while (row < end) {
      const int64_t rows = std::min(end - row, height - row % height);
      visit({layout.At(row * columns), row * columns, rows, columns});
      row += rows;
    }
  });
}

void CombinePairs(simd::Arithmetic op, const Broadcast& layout, const float* x, const float* y,
                  float* out, const simd::Activation& activation) {
  ForEachBlock(layout, [&](const BroadcastBlock& block) {
    const auto& axes = layout.axes;
    simd::CombineRows(op, {x + block.inputs.x, axes[0].x_stride == 0, axes[1].x_stride},
                      {y + block.inputs.y, axes[0].y_stride == 0, axes[1].y_stride},
                      out + block.out, block.rows, block.columns, activation);
  });
}

}  // namespace lode::kernels
