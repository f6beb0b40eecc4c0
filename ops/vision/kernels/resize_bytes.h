// Resizing signals, images and volumes of uint8.
#pragma once

#include <array>

#include "ops/vision/kernels/resize.h"
#include "ops/vision/kernels/volumes.h"

namespace lode::kernels {

// Takes the nearest input, or else blends linearly and truncates.
void ResizeBytes(const Volumes& in, const Volumes& out, const std::array<ResizeAxis, 3>& axes,
                 bool nearest, const Operand& x, Operand& resized);

}  // namespace lode::kernels
