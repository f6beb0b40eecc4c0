// What the CPU and CUDA kernels of the running totals share.
#pragma once

#include "ops/reduce/kernels/lines.h"
#include "ops/reduce/kernels/reduce.h"

namespace lode::kernels {

struct Scan {
  // Where step `i` of the scan is, on the line that begins at `start`.
  LODE_HOST_DEVICE int64_t At(const AxisSplit& split, int64_t start, int64_t i) const {
    return start + (reverse ? split.size - 1 - i : i) * split.inner;
  }

  ReduceKind kind;
  bool exclusive;
  bool reverse;
};

// An element's gradient is the product of those before it, which `d_x` holds, times a sum over the
// results after it. Nothing is divided, so zeros need no care.
template <class T>
LODE_HOST_DEVICE void FinishCumprodGradient(const Scan& scan, const AxisSplit& split, int64_t line,
                                            const T* x, const T* d_out, T* d_x) {
  const int64_t start = LineStart(split, line);
  double later = 0;
  for (int64_t i = split.size - 1; i >= 0; --i) {
    const int64_t at = scan.At(split, start, i);
    if (!scan.exclusive) later += d_out[at];
    d_x[at] *= later;
    later = later * x[at] + (scan.exclusive ? d_out[at] : 0);
  }
}

}  // namespace lode::kernels
