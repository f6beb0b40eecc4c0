// What the plain, fused and CUDA convolutions share.
#pragma once

#include "ops/vision/conv_spec.h"
#include "ops/vision/images.h"

namespace lode::kernels {

absl::StatusOr<ConvSpec> ReadConvSpec(const ConvAttrs& attrs, const Shape& filter);

// Also checks that the input suits the filter.
absl::StatusOr<Images> ConvOutput(const ConvSpec& spec, const Images& in);

}  // namespace lode::kernels
