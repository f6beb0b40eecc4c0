// How the elements of two tensors of different shapes pair up.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "framework/op/kernel.h"
#include "ops/simd/arrays/elementwise.h"

namespace lode::kernels {

// The shape of the result. `axis` is the attribute of the binary ops.
absl::Status InferBroadcast(const Shape& x, const Shape& y, int64_t axis, Shape& out);

// The axis of a tensor of `rank` at which one of `lower_rank` starts.
int BroadcastStart(int rank, int lower_rank, int64_t axis);

// An input's sizes along the `rank` axes of the result.
Shape AlignedTo(int rank, const Shape& input, int64_t axis);

// The result's axes, innermost first, with neighbours joined wherever both inputs allow it. So an
// input's stride along axis 0 is 0 or 1.
struct Broadcast {
  struct Axis {
    int64_t size = 1;
    int64_t x_stride = 0;
    int64_t y_stride = 0;
  };
  struct Offsets {
    int64_t x = 0;
    int64_t y = 0;
  };

  // The shapes have passed InferBroadcast.
  Broadcast(const Shape& x, const Shape& y, int64_t axis = -1);

  // Where the inputs of an element of the result are. Index may be a narrower type that the
  // result's size fits, which divides faster.
  template <class Index>
  LODE_HOST_DEVICE Offsets At(Index index) const {
    Offsets offsets;
    for (int i = 0; i < rank; ++i) {
      const auto size = static_cast<Index>(axes[i].size);
      const Index rest = i + 1 < rank ? index / size : 0;
      const int64_t position = index - rest * size;
      offsets.x += position * axes[i].x_stride;
      offsets.y += position * axes[i].y_stride;
      index = rest;
    }
    return offsets;
  }

  int64_t count = 1;  // Of the result's elements.
  int rank = 0;
  Axis axes[Shape::kMaxRank];
};

// Consecutive elements of the result: `rows` steps along axis 1 of `columns` steps along axis 0.
struct BroadcastBlock {
  Broadcast::Offsets inputs;
  int64_t out;
  int64_t rows;
  int64_t columns;
};

// Covers the result with blocks, in parallel.
void ForEachBlock(const Broadcast& layout, absl::FunctionRef<void(const BroadcastBlock&)> visit);

// Calls visit(index, offsets) for each element of the result, with plain loops.
template <class Visitor>
void ForEachPair(const Broadcast& layout, const Visitor& visit) {
  ForEachBlock(layout, [&](const BroadcastBlock& block) {
    const Broadcast::Axis column = layout.axes[0];
    const Visitor own = visit;  // A copy, which stores to an output cannot change.
    int64_t index = block.out;
    for (int64_t row = 0; row < block.rows; ++row) {
      const int64_t x = block.inputs.x + row * layout.axes[1].x_stride;
      const int64_t y = block.inputs.y + row * layout.axes[1].y_stride;
      for (int64_t i = 0, columns = block.columns; i < columns; ++i) {
        own(index++, Broadcast::Offsets{x + i * column.x_stride, y + i * column.y_stride});
      }
    }
  });
}

// out = function(x, y).
template <class T, class Result, class Function>
void MapPairs(const Broadcast& layout, const T* x, const T* y, Result* out, Function function) {
  ForEachPair(layout,
              [=](int64_t i, Broadcast::Offsets at) { out[i] = function(x[at.x], y[at.y]); });
}

// out = activation(x op y), with the vector kernels.
void CombinePairs(simd::Arithmetic op, const Broadcast& layout, const float* x, const float* y,
                  float* out, const simd::Activation& activation = {});

}  // namespace lode::kernels
