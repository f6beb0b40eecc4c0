// Any convolution as a few tiled products that read the image in place. Internal to this folder.
#pragma once

#include <cstdint>
#include <span>

#include "ops/simd/conv/conv.h"
#include "ops/simd/matmul/tiles.h"

namespace lode::simd {

struct Range {
  int64_t begin;
  int64_t end;
};

// Some rows of one image's output, and where they and their inputs lie.
struct Band {
  Range rows;
  const float* in;  // The input from row `first_input` on.
  int64_t first_input;
  float* out;             // The first of `rows`.
  const float* residual;  // The same, or null. It stands in for the epilogue's.
};

// The arguments of Conv.
struct ConvCall {
  Band BandOf(int64_t image, Range rows) const {
    const int64_t at = (image * sizes.out_height + rows.begin) * sizes.out_width * out.pixel_stride;
    return {rows, in + image * sizes.in_height * sizes.in_width * filter.in_channels, 0,
            out.data + at, epilogue.residual != nullptr ? epilogue.residual + at : nullptr};
  }

  const ConvFilter& filter;
  const float* packed;
  const ImageSizes& sizes;
  const float* in;
  const OutputImages& out;
  const Epilogue& epilogue;
};

// Along each axis the outputs fall into a few runs, within which the same taps land on the image:
// the interior, the pixels near each border and, if transposed, each phase of the stride. A run of
// rows and a run of columns make a rectangle that is one TiledProduct, with no padding to test for.
class DirectConv {
 public:
  static int64_t PackedSize(const ConvFilter& filter);
  static void Pack(const ConvFilter& filter, const float* weights, float* packed, Scratch& scratch);

  // Prepares for Compute to be called by up to `tasks` threads.
  DirectConv(const ConvCall& call, int64_t tasks, Scratch& scratch);

  // Computes a box of one image. `channels` count within each group, from a whole vector.
  void Compute(int64_t task, const Band& band, Range columns, Range channels) const;
  int64_t columns() const;  // Where `channels` end.

  // Computes the whole output, on as many threads as were prepared for.
  void ComputeAll() const;

 private:
  // Along one axis: what each next output, and each next tap, adds to the indices.
  struct Steps {
    int64_t out;
    int64_t in;
    int64_t tap;
    int64_t in_per_tap;
  };
  struct Run {
    int64_t out;  // The first output,
    int64_t in;   // the input under its first tap,
    int64_t tap;  // and that tap.
    int64_t outputs;
    int64_t taps;
  };
  struct Axis {
    Axis(const ConvAxis& axis, bool transposed, int64_t inputs, int64_t outputs, Scratch& scratch);
    Run Within(Run run, Range range) const;

    Steps steps;
    std::span<Run> runs;
  };

  TiledProduct ProductOf(const Band& band, const Run& y, const Run& x, Tap* taps) const;

  const ConvCall& call_;
  int64_t tasks_;
  Axis y_;
  Axis x_;
  Tap* taps_;  // Room for all the filter's, for each task.
};

}  // namespace lode::simd
