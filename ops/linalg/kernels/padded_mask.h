// The additive mask of an attention, which broadcasts to [batch, heads, queries, keys].
#pragma once

#include "framework/op/operand.h"

namespace lode::kernels {

class PaddedMask {
 public:
  enum Axis { kBatch, kHeads, kQueries, kKeys };

  // Its rank is at most 4.
  explicit PaddedMask(const Operand& mask) : mask_(mask) {}

  int64_t size(Axis axis) const {
    const int own = axis - (4 - mask_.rank());
    return own < 0 ? 1 : mask_.shape[own];
  }

  // The entries for one query. A step may be given as a position, which counts through the batch.
  const float* Row(int64_t text, int64_t head, int64_t query) const {
    const int64_t plane = text % size(kBatch) * size(kHeads) + head % size(kHeads);
    return mask_.as<float>() + (plane * size(kQueries) + query % size(kQueries)) * size(kKeys);
  }

 private:
  const Operand& mask_;
};

}  // namespace lode::kernels
