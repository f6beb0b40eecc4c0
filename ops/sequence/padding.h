// What the CPU and CUDA kernels of sequence_mask share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>

#include "framework/op/convert.h"
#include "ops/sequence/args.h"

namespace lode::kernels {

// How many ones start a row of the mask.
inline int64_t OnesInMask(const SequenceMaskArgs& op, int64_t row) {
  const double length = std::ceil(ElementAs<double>(op.x, row));
  return length > 0 ? static_cast<int64_t>(std::min<double>(length, op.y.shape.back())) : 0;
}

// In the low bytes.
inline uint64_t BitsOfOne(DType dtype) {
  return VisitDType(dtype, []<class T>(T) {
    const T one = ConvertTo<T>(1);
    uint64_t bits = 0;
    std::memcpy(&bits, &one, sizeof one);
    return bits;
  });
}

}  // namespace lode::kernels
