// Windows on tensors, and copies between them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "framework/op/kernel.h"

namespace lode::kernels {

// Some of a tensor's elements, in any order and possibly repeated. Strides are in bytes.
struct StridedView {
  static constexpr int kMaxRank = 2 * Shape::kMaxRank;  // Tiling splits each axis in two.

  StridedView(void* first, DType dtype)
      : data(static_cast<std::byte*>(first)), element_size(static_cast<int64_t>(SizeOf(dtype))) {}
  // The whole of a dense tensor.
  StridedView(void* first, DType dtype, const Shape& shape);
  explicit StridedView(const Operand& whole) : StridedView(whole.data, whole.dtype, whole.shape) {}

  // A view of the same first element that has no axes yet.
  StridedView WithoutAxes() const;
  StridedView& AddAxis(int64_t size, int64_t stride);
  // Keeps `count` positions of an axis, `step` apart.
  StridedView Narrowed(int axis, int64_t first, int64_t count, int64_t step = 1) const;
  // Repeats axes of size 1, and adds leading ones, to have the sizes of `target`.
  StridedView BroadcastTo(const StridedView& target) const;

  std::byte* data;
  int64_t element_size;
  int rank = 0;
  int64_t sizes[kMaxRank] = {};
  int64_t strides[kMaxRank] = {};
};

// A copy between two views of the same sizes, with as few axes as will describe it. Each step of
// the innermost axis moves `run` adjacent bytes.
struct StridedCopy {
  struct Axis {
    int64_t size;
    int64_t to_stride;
    int64_t from_stride;
  };

  StridedCopy(const StridedView& to_view, const StridedView& from_view);

  int64_t runs() const;
  // If the innermost axis is dense in the target, the outer axis that is dense in the source, so
  // that the two make a matrix transposition. Otherwise -1.
  int TransposedAxis() const;
  // Makes an axis the innermost but one.
  void MoveInwards(int axis);

  std::byte* to;
  const std::byte* from;
  int64_t run;
  int64_t rank = 0;
  Axis axes[StridedView::kMaxRank] = {};
};

}  // namespace lode::kernels
