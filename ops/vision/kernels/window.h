// Reading and checking the attributes that convolutions and pooling share.
#pragma once

#include "ops/vision/args.h"
#include "ops/vision/kernels/conv_spec.h"
#include "ops/vision/kernels/slide.h"

namespace lode::kernels {

// The window's sizes may be unknown.
absl::StatusOr<Slides> ReadSlides(int64_t height, int64_t width, absl::Span<const int64_t> strides,
                                  absl::Span<const int64_t> dilations,
                                  absl::Span<const int64_t> paddings, PaddingAlgorithm algorithm);

// How many windows an input holds. With `round_up`, the last may overhang the padding.
absl::StatusOr<int64_t> CountWindows(const Slide& slide, int64_t input, bool round_up = false);

// For a transposed convolution: what its attributes add along one of its axes, and its output's
// size.
absl::StatusOr<Surplus> ReadSurplus(absl::Span<const int64_t> output_size,
                                    absl::Span<const int64_t> output_padding, size_t axes,
                                    size_t axis, const Slide& slide);
absl::StatusOr<int64_t> SpreadSize(const Slide& slide, const Surplus& surplus, int64_t input);

// A tap joins position i of the coarse image to position i * stride + offset of the fine one, which
// is the input unless the convolution is transposed. [begin, end) are the i for which both exist.
struct TapSpan {
  TapSpan(const Slide& slide, int64_t tap, int64_t coarse, int64_t fine)
      : offset(tap * slide.dilation - slide.before),
        begin(std::max<int64_t>((slide.stride - 1 - offset) / slide.stride, 0)),
        end(std::min((fine - offset + slide.stride - 1) / slide.stride, coarse)) {}

  int64_t offset;
  int64_t begin;
  int64_t end;
};

}  // namespace lode::kernels
