// Reading operands that may be absent.
#pragma once

#include "framework/op/operand.h"

namespace lode::kernels {

template <class T>
T* ElementsOrNull(const Operand* operand) {
  return operand != nullptr ? static_cast<T*>(operand->data) : nullptr;
}

}  // namespace lode::kernels
