// Checking the inputs that stand for a single number, whatever their rank.
#pragma once

#include "framework/op/kernel.h"

namespace lode::kernels {

// For Infer. An optional input may be null.
inline absl::Status CheckOneNumber(const char* slot, const Operand* input) {
  LODE_REQUIRE(input == nullptr || Compatible(input->numel(), 1), "input ", slot, " has shape ",
               input->shape, ", but must be one number");
  return absl::OkStatus();
}

}  // namespace lode::kernels
