// Writing results that may be absent, on the GPU.
#pragma once

#include <initializer_list>

#include "ops/cuda/context.h"
#include "ops/elementwise/kernels/optional.h"

namespace lode::kernels {

// For a backward op, whose results are null unless they are wanted.
inline absl::Status ZeroIfWanted(std::initializer_list<Operand*> gradients, cuda::Context& gpu) {
  for (Operand* d : gradients) {
    if (d != nullptr) LODE_RETURN_IF_ERROR(gpu.Zero(d->data, d->byte_size()));
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
