// Pooling and resizing of channels-last images. Tables from the caller, one entry for each output
// row and one for each output column, carry the op's conventions. Their indices are not checked.
#pragma once

#include <cstdint>

#include "ops/simd/base/image.h"

namespace lode::simd {

// The inputs [begin, end) along one axis, within the image. An average is divided by the row's
// divisor times the column's: end - begin if it excludes padding, as adaptive and global ones do.
struct PoolWindow {
  int64_t begin = 0;
  int64_t end = 0;
  float divisor = 1;
};

// The maximum of a window with a NaN is NaN, and of an empty one minus infinity.
void MaxPool(const ImageSizes& sizes, int64_t channels, const PoolWindow* rows,
             const PoolWindow* columns, const float* in, const OutputImages& out);

void AveragePool(const ImageSizes& sizes, int64_t channels, const PoolWindow* rows,
                 const PoolWindow* columns, const float* in, const OutputImages& out);

// The gradient of MaxPool of `in`, which goes to the first of equal maxima, or if `in` is null that
// of AveragePool.
void PoolBackward(const ImageSizes& sizes, int64_t channels, const PoolWindow* rows,
                  const PoolWindow* columns, const float* in, const float* d_out, float* d_in);

// out(y, x) = in(rows[y], columns[x]), plus addend(y, x) unless that is null. The addend is laid
// out as `out` is, and may be `out`.
void ResizeNearest(const ImageSizes& sizes, int64_t channels, const int64_t* rows,
                   const int64_t* columns, const float* in, const OutputImages& out,
                   const float* addend = nullptr);

// (1 - weight) * input[first] + weight * input[second], along one axis.
struct Blend {
  int64_t first = 0;
  int64_t second = 0;
  float weight = 0;
};

void ResizeBilinear(const ImageSizes& sizes, int64_t channels, const Blend* rows,
                    const Blend* columns, const float* in, const OutputImages& out);

}  // namespace lode::simd
