// Reading operands that may be absent.
#pragma once

#include <algorithm>

#include "framework/op/operand.h"

namespace lode::kernels {

template <class T>
T* ElementsOrNull(const Operand* operand) {
  return operand != nullptr ? static_cast<T*>(operand->data) : nullptr;
}

// As many zeros as `like` has elements, in which to add up an output. They are in scratch memory if
// the output is not wanted.
template <class T>
T* ZerosFor(Operand* output, const Operand& like, Scratch& scratch) {
  T* zeros = output != nullptr ? output->as<T>() : scratch.Take<T>(like.numel());
  std::fill_n(zeros, like.numel(), T{0});
  return zeros;
}

}  // namespace lode::kernels
