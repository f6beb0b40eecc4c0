// What the plain, fused and CUDA convolutions share.
#pragma once

#include "ops/simd/conv/conv.h"
#include "ops/vision/kernels/conv_spec.h"
#include "ops/vision/kernels/images.h"

namespace lode::kernels {

absl::StatusOr<ConvSpec> ReadConvSpec(const ConvAttrs& attrs, const Shape& filter);

// Also checks that the input suits the filter.
absl::StatusOr<Images> ConvOutput(const ConvSpec& spec, const Images& in);

// The size of the input matters only to the padding, and so not to packing.
simd::ConvFilter VectorFilter(const ConvSpec& spec, int64_t height = 1, int64_t width = 1);

// Any of the three operands may be null.
simd::Epilogue EpilogueOf(const Operand* bias, const simd::Activation& activation,
                          const Operand* scale, const Operand* shift);

}  // namespace lode::kernels
