// The attributes of integer_product.
#pragma once

#include "ops/simd/arrays/requantize.h"
#include "ops/vision/kernels/conv_spec.h"

namespace lode::kernels {

struct IntegerSpec {
  static constexpr int kMaxStages = 12;

  int64_t depth() const { return conv.taps() * conv.in_channels; }

  ConvSpec conv;                        // Of one group. A linear layer is a pointwise one.
  bool images = true;                   // Otherwise X has any rank.
  simd::Stage stages[kMaxStages] = {};  // Their numbers come from the op's inputs.
  int count = 0;
  bool encodes = false;  // The last stage rounds, and the result is bytes.
};

}  // namespace lode::kernels
