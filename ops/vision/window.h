// Reading and checking the attributes that convolutions and pooling share.
#pragma once

#include "ops/vision/args.h"
#include "ops/vision/slide.h"

namespace lode::kernels {

// The window's sizes may be unknown.
absl::StatusOr<Slides> ReadSlides(int64_t height, int64_t width, absl::Span<const int64_t> strides,
                                  absl::Span<const int64_t> dilations,
                                  absl::Span<const int64_t> paddings, PaddingAlgorithm algorithm);

// How many windows an input holds. With `round_up`, the last may overhang the padding.
absl::StatusOr<int64_t> CountWindows(const Slide& slide, int64_t input, bool round_up = false);

}  // namespace lode::kernels
