// Backpropagation through the steps of a recurrent layer, on the GPU.
#pragma once

#include "ops/cuda/context.h"
#include "ops/recurrent/kernels/layer_steps_backward.h"

namespace lode::kernels {

// As LayerKernels::StepBack.
absl::Status StepBackOnGpu(const RecurrenceGradient<float>& gradient, float* d_sums,
                           Scratch& scratch, cuda::Context& gpu);

}  // namespace lode::kernels
