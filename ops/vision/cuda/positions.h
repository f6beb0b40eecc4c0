// Turning a thread's index into a position in some images.
#pragma once

#include "ops/cuda/context.h"
#include "ops/vision/kernels/images.h"

namespace lode::kernels {

__device__ inline Position Locate(const Images& images, int64_t index) {
  const cuda::Division first = cuda::Divide(index, images.pixel_stride());
  const cuda::Division column = cuda::Divide(first.quotient, images.width);
  const cuda::Division row = cuda::Divide(column.quotient, images.height);
  if (images.channels_last) return {row.quotient, first.remainder, row.remainder, column.remainder};
  const cuda::Division plane = cuda::Divide(row.quotient, images.channels);
  return {plane.quotient, plane.remainder, row.remainder, column.remainder};
}

}  // namespace lode::kernels
