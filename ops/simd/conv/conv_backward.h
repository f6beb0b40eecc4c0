// The gradients of Conv. `filter` and `sizes` are those of the forward call, and no size is zero.
// Weights and their gradient are laid out as PackFilter takes them.
#pragma once

#include "ops/simd/conv/conv.h"

namespace lode::simd {

void ConvInputGradient(const ConvFilter& filter, const ImageSizes& sizes, const float* weights,
                       const float* d_out, float* d_in, Scratch& scratch);

// The order of its sums does not depend on the number of threads.
void ConvFilterGradient(const ConvFilter& filter, const ImageSizes& sizes, const float* in,
                        const float* d_out, float* d_weights, Scratch& scratch);

}  // namespace lode::simd
