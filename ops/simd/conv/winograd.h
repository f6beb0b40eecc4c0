// Winograd's F(4x4, 3x3) convolution, which takes a quarter of the multiplications. Internal to
// this folder.
//
// Its rounding error is a few times the direct method's, and relative to the largest value in each
// 6 x 6 patch. A patch with a NaN, an infinity or a value far larger than its neighbours is done
// again directly, so those reach only the outputs whose windows hold them.
#pragma once

#include <cstdint>

#include "ops/simd/conv/direct_conv.h"

namespace lode::simd {

// Whether the filter is of the right form, with enough channels to pay for the transforms, and few
// enough that four more copies of its weights are a small price.
bool WinogradSuits(const ConvFilter& filter);

// Whether the images fill enough of their tiles.
bool WinogradSuits(const ImageSizes& sizes);

int64_t PackedWinogradSize(const ConvFilter& filter);
void PackWinograd(const ConvFilter& filter, const float* weights, float* packed);

// `call` has the weights as DirectConv packs them.
void WinogradConv(const ConvCall& call, const float* packed, int64_t tasks, Scratch& scratch);

}  // namespace lode::simd
