// The ragged batch of a rank that has no example.
#pragma once

#include "framework/op/operand.h"
#include "framework/tensor/tensor.h"

namespace lode::internal {

// No rows of a tensor like `like`, in no sequences. Users cannot make such a LoD, as in Paddle.
inline Tensor NoSequences(const Tensor& like, int lod_level) {
  Operand none;
  if (lod_level > 0) none.NewLoD(lod_level);
  return Tensor::FromMemory(like.dtype(), like.shape().With(0, 0), like.memory(), none.lod);
}

}  // namespace lode::internal
