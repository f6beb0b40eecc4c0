// Transposing operands into the order that a CUDA kernel takes, and results back.
#pragma once

#include <utility>

#include "ops/cuda/context.h"
#include "ops/elementwise/kernels/optional.h"
#include "ops/shape/kernels/copier.h"
#include "ops/vision/kernels/images.h"

namespace lode::kernels {

// Gives kernels a tensor [a, b, c] as [a, c, b], or as [c, b, a], in scratch memory.
class Reordering {
 public:
  static Reordering None() { return {{1, 1, 1}, 1}; }
  static Reordering LastTwo(int64_t a, int64_t b, int64_t c) { return {{a, b, c}, 1}; }
  static Reordering Reversed(int64_t a, int64_t b, int64_t c) { return {{a, b, c}, 0}; }

  absl::StatusOr<const float*> Read(const Operand& x, Scratch& scratch, cuda::Context& gpu) const {
    if (!moves() || x.numel() == 0) return x.as<float>();
    auto* reordered = scratch.Take<float>(x.numel());
    LODE_RETURN_IF_ERROR(WithGpuCopier(
        gpu, [&](Copier& copier) { return copier.Copy(Dense(reordered), Swapped(x.data)); }));
    return reordered;
  }

  // Where kernels are to put a result, which may be null, and which Write then takes from there.
  float* Room(const Operand* result, Scratch& scratch) const {
    return result != nullptr && moves() ? scratch.Take<float>(result->numel())
                                        : ElementsOrNull<float>(result);
  }
  absl::Status Write(float* room, const Operand* result, cuda::Context& gpu) const {
    if (result == nullptr || !moves()) return absl::OkStatus();
    return WithGpuCopier(
        gpu, [&](Copier& copier) { return copier.Copy(Swapped(result->data), Dense(room)); });
  }

 private:
  Reordering(const Shape& shape, int swapped) : shape_(shape), swapped_(swapped) {}

  bool moves() const {
    return (shape_[1] > 1) + (shape_[2] > 1) + (swapped_ == 0 && shape_[0] > 1) > 1;
  }
  StridedView Dense(float* data) const {
    return {data, DType::kFloat32, shape_.With(swapped_, shape_[2]).With(2, shape_[swapped_])};
  }
  StridedView Swapped(void* data) const {
    StridedView view(data, DType::kFloat32, shape_);
    std::swap(view.sizes[swapped_], view.sizes[2]);
    std::swap(view.strides[swapped_], view.strides[2]);
    return view;
  }

  Shape shape_;
  int swapped_;  // The axis that changes places with the last.
};

inline Reordering ToChannelsLast(const Images& images) {
  return images.channels_last ? Reordering::None()
                              : Reordering::LastTwo(images.batch, images.channels, images.pixels());
}

}  // namespace lode::kernels
