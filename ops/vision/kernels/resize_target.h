// The size that a resizing op is asked for, along any number of axes.
#pragma once

#include "ops/vision/kernels/resize.h"

namespace lode::kernels {

struct ResizeTarget {
  ResizeAxis From(int64_t inputs, bool align_corners, int64_t align_mode,
                  bool centre_lone_output = false) const;

  int64_t size = kUnknown;
  double scale = 0;  // If not positive, the two sizes give the ratio.
};

// The first of these that is given decides.
struct ResizeRequest {
  absl::StatusOr<ResizeTarget> Target(int axis, int64_t input) const;

  InputList size_tensor;
  const Operand* out_size;
  const Operand* scale_tensor;
  absl::Span<const float> scale;
  absl::Span<const double> exact_scale;  // Paddle 3's, which takes the place of `scale`.
  Shape sizes;                           // One for each axis.
  bool old = false;                      // One scale serves all axes, and only sets the size.
};

}  // namespace lode::kernels
