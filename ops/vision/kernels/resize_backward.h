// The gradient of every kind of resizing.
#pragma once

#include "absl/functional/function_ref.h"
#include "ops/simd/arrays/resample.h"
#include "ops/vision/kernels/resize.h"
#include "ops/vision/kernels/volumes.h"

namespace lode::kernels {

// The inputs along one axis that an output is a weighted sum of.
struct Sources {
  LODE_HOST_DEVICE static Sources Of(const simd::Blend& blend) {
    if (blend.first == blend.second) return Sources().Add(blend.first, 1);
    return Sources().Add(blend.first, 1 - blend.weight).Add(blend.second, blend.weight);
  }

  // Along the rows or the columns of images of T.
  template <class T>
  LODE_HOST_DEVICE static Sources Of(const Resizing& resizing, const ResizeAxis& axis,
                                     int64_t output) {
    if (!resizing.cubic) {
      return resizing.nearest ? Sources().Add(axis.Nearest(output), 1) : Of(axis.Between(output));
    }
    Sources sources;
    axis.ForEachCubic<T>(output, [&](int64_t input, T weight) { sources.Add(input, weight); });
    return sources;
  }

  LODE_HOST_DEVICE Sources& Add(int64_t input, double weight) {
    inputs[count] = input;
    weights[count++] = weight;
    return *this;
  }

  int64_t count = 0;
  int64_t inputs[4] = {};
  double weights[4] = {};
};

// Shares the gradient of each output out among its sources.
void ReturnToSources(const Volumes& in, const Volumes& out,
                     absl::FunctionRef<Sources(int axis, int64_t output)> sources_of,
                     const Operand& d_out, Operand& d_in, Scratch& scratch);

}  // namespace lode::kernels
