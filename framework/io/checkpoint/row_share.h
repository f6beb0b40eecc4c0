// How the rows of a table are dealt out among the ranks of a job.
#pragma once

#include <cstdint>

#include "framework/tensor/shape.h"

namespace lode::internal {

// The rows for which row % count == index, in order. By default a whole tensor, of any rank.
struct RowShare {
  int64_t index = 0;
  int64_t count = 1;

  bool whole() const { return count == 1; }
  bool Suits(const Shape& shape) const {
    return index >= 0 && index < count && (whole() || shape.rank() > 0);
  }
  // The shape of these rows of a tensor that they suit.
  Shape Of(const Shape& shape) const {
    return whole() ? shape : shape.With(0, shape[0] / count + (index < shape[0] % count));
  }
};

}  // namespace lode::internal
