// Undoes broadcasting while gradients are being built.
#pragma once

#include "framework/builder/program_builder.h"

namespace lode::kernels {

// Sums `terms` down to the shape of `input`, which was broadcast against a tensor of shape `other`.
// Adds no op, and so no reader of `input` that would keep it from being fused away, if the known
// sizes show that it was not stretched. `axis` is the attribute of the elementwise ops.
Var SumOverBroadcast(const Var& terms, const Var& input, const Shape& other, int64_t axis = -1);

}  // namespace lode::kernels
