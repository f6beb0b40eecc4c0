// The gradients of activations and of functions of rows. No output overlaps an input.
#pragma once

#include <cstdint>

#include "ops/simd/arrays/activation.h"

namespace lode::simd {

// Whether ActivationGradient takes it.
bool HasGradient(const Activation& activation);

// d_x is d_y times the derivative, but 0 wherever the derivative is 0. `at` holds the results of a
// clip, sigmoid, tanh or exponential, and the inputs of the others. A clip's derivative at its
// bounds is 0.
void ActivationGradient(const Activation& activation, const float* at, const float* d_y, float* d_x,
                        int64_t count);

// `y` is the softmax, or its logarithm, of each row of a dense matrix.
void SoftmaxGradient(const float* y, const float* d_y, float* d_x, int64_t rows, int64_t columns,
                     bool logarithm);

struct LayerNormGradients {
  float* x = nullptr;  // Any may be null.
  float* scale = nullptr;
  float* shift = nullptr;
};

// Of LayerNorm, on the calling thread. `scale` may be null.
void LayerNormGradient(const float* x, const float* scale, const float* d_y, int64_t rows,
                       int64_t columns, float epsilon, const LayerNormGradients& d);

}  // namespace lode::simd
