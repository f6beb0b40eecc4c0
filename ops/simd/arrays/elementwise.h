// Arithmetic on whole arrays, and row by row. The output of each may be one of its inputs.
#pragma once

#include <cstdint>

#include "ops/simd/arrays/activation.h"

namespace lode::simd {

enum class Arithmetic : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMaximum,  // These two give NaN if either is.
  kMinimum,
  kScaleNegative,  // a < 0 ? a * b : a
  kChain,          // a * b, but 0 where b is, whatever a is.
};

// An array, or one value that stands for all of an array's.
struct Operand {
  const float* data = nullptr;
  bool scalar = false;
  int64_t row_stride = 0;  // For CombineRows.
};

// out[i] = activation(a[i] op b[i]). A scalar must not lie in `out`, unless count is one.
void Combine(Arithmetic op, Operand a, Operand b, float* out, int64_t count,
             const Activation& activation = {});

// Combine for each row of a dense result, on the calling thread.
void CombineRows(Arithmetic op, Operand a, Operand b, float* out, int64_t rows, int64_t columns,
                 const Activation& activation = {});

// Each has one number for each channel.
struct ChannelAffine {
  const float* offset;
  const float* scale;
  const float* shift;
};

// out = activation((in + offset) * scale + shift), on dense [pixels, channels] arrays.
void ScaleChannels(const float* in, const ChannelAffine& affine, float* out, int64_t pixels,
                   int64_t channels, const Activation& activation = {});

struct LayerNormOptions {
  float epsilon = 1e-5F;
  const float* scale = nullptr;  // One for each column, or null.
  const float* shift = nullptr;
  float* means = nullptr;  // If not null, these receive one value for each row.
  float* variances = nullptr;
};

// out = (in - mean) / sqrt(variance + epsilon) * scale + shift, for each row of a dense matrix.
void LayerNorm(const float* in, float* out, int64_t rows, int64_t columns,
               const LayerNormOptions& options);

}  // namespace lode::simd
