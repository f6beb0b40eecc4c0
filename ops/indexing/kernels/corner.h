// The values of put_along_axis may be larger than its index. Only their first corner is then used.
#pragma once

#include "ops/shape/kernels/copier.h"

namespace lode::kernels {

class Corner {
 public:
  // The memory comes from `scratch`, unless the corner is the whole.
  Corner(const Operand& whole, const Shape& shape, Scratch& scratch)
      : whole_(whole), dense_{.dtype = whole.dtype, .shape = shape, .data = whole.data} {
    if (shape != whole.shape)
      dense_.data = scratch.Take<std::byte>(static_cast<int64_t>(dense_.byte_size()));
  }

  Operand& dense() { return dense_; }

  absl::Status Read(Copier& copier) const {
    return is_whole() ? absl::OkStatus() : copier.Copy(StridedView(dense_), WithinWhole());
  }

  // For a gradient, which is 0 elsewhere.
  absl::Status Write(Copier& copier) const {
    if (is_whole()) return absl::OkStatus();
    LODE_RETURN_IF_ERROR(copier.Zero(StridedView(whole_)));
    return copier.Copy(WithinWhole(), StridedView(dense_));
  }

 private:
  bool is_whole() const { return dense_.shape == whole_.shape; }

  StridedView WithinWhole() const {
    StridedView view(whole_);
    for (int axis = 0; axis < view.rank; ++axis) view.sizes[axis] = dense_.shape[axis];
    return view;
  }

  const Operand& whole_;
  Operand dense_;
};

}  // namespace lode::kernels
