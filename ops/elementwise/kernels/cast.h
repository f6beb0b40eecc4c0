// Casting on the host, for the ops that convert an input.
#pragma once

#include "ops/elementwise/args.h"

namespace lode::kernels {

// Writes the elements of a host operand to `out`, as `dtype`.
void CastElements(const Operand& x, DType dtype, void* out);

}  // namespace lode::kernels
