// Recurrent layers on the GPU.
#pragma once

#include "ops/cuda/context.h"
#include "ops/recurrent/kernels/layer_steps.h"

namespace lode::kernels {

// Runs one layer, or two side by side.
absl::Status RecurOnGpu(absl::Span<const Recurrence<float>> layers, Scratch& scratch,
                        cuda::Context& gpu);

}  // namespace lode::kernels
