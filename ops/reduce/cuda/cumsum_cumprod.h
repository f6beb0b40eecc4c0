// Running totals on the GPU, for other kernels to use.
#pragma once

#include "ops/cuda/context.h"
#include "ops/reduce/kernels/cumsum_cumprod.h"

namespace lode::kernels {

// Along the lines of `x`. `out` may be `x`.
absl::Status ScanOnGpu(const Scan& scan, const AxisSplit& split, const Operand& x, Operand& out,
                       Scratch& scratch, cuda::Context& gpu);

}  // namespace lode::kernels
