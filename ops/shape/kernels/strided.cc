#include "ops/shape/kernels/strided.h"

#include <algorithm>

namespace lode::kernels {

StridedView::StridedView(void* first, DType dtype, const Shape& shape) : StridedView(first, dtype) {
  rank = shape.rank();
  int64_t stride = element_size;
  for (int axis = rank - 1; axis >= 0; --axis) {
    sizes[axis] = shape[axis];
    strides[axis] = stride;
    stride = MultiplySizes(stride, shape[axis]);
  }
}

StridedView StridedView::WithoutAxes() const {
  StridedView view = *this;
  view.rank = 0;
  return view;
}

StridedView& StridedView::AddAxis(int64_t size, int64_t stride) {
  sizes[rank] = size;
  strides[rank++] = stride;
  return *this;
}

StridedView StridedView::Narrowed(int axis, int64_t first, int64_t count, int64_t step) const {
  StridedView view = *this;
  view.sizes[axis] = count;
  if (count > 0) view.data += first * strides[axis];
  if (count > 1) view.strides[axis] *= step;
  return view;
}

StridedView StridedView::BroadcastTo(const StridedView& target) const {
  StridedView view = WithoutAxes();
  for (int axis = 0; axis < target.rank; ++axis) {
    const int own = axis + rank - target.rank;
    view.AddAxis(target.sizes[axis], own < 0 || sizes[own] == 1 ? 0 : strides[own]);
  }
  return view;
}

StridedCopy::StridedCopy(const StridedView& to_view, const StridedView& from_view)
    : to(to_view.data), from(from_view.data), run(to_view.element_size) {
  if (std::count(to_view.sizes, to_view.sizes + to_view.rank, 0) > 0) {
    run = 0;
    return;
  }
  for (int i = 0; i < to_view.rank; ++i) {
    const Axis axis = {to_view.sizes[i], to_view.strides[i], from_view.strides[i]};
    if (axis.size == 1) continue;
    Axis* outer = rank > 0 ? &axes[rank - 1] : nullptr;
    if (outer != nullptr && outer->to_stride == axis.size * axis.to_stride &&
        outer->from_stride == axis.size * axis.from_stride) {
      *outer = {outer->size * axis.size, axis.to_stride, axis.from_stride};
    } else {
      axes[rank++] = axis;
    }
  }
  if (rank > 0 && axes[rank - 1].to_stride == run && axes[rank - 1].from_stride == run) {
    run *= axes[--rank].size;
  }
}

int64_t StridedCopy::runs() const {
  int64_t count = run > 0 ? 1 : 0;
  for (int i = 0; i < rank; ++i) count *= axes[i].size;
  return count;
}

int StridedCopy::TransposedAxis() const {
  if (rank < 2 || axes[rank - 1].to_stride != run || axes[rank - 1].from_stride <= 0) return -1;
  for (int i = 0; i + 1 < rank; ++i) {
    if (axes[i].from_stride == run && axes[i].to_stride > 0) return i;
  }
  return -1;
}

void StridedCopy::MoveInwards(int axis) {
  std::rotate(axes + axis, axes + axis + 1, axes + rank - 1);
}

}  // namespace lode::kernels
