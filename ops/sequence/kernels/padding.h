// What the CPU and CUDA kernels of sequence_mask share.
#pragma once

#include "ops/sequence/args.h"

namespace lode::kernels {

// How many ones start a row of the mask.
int64_t OnesInMask(const SequenceMaskArgs& op, int64_t row);

// In the low bytes.
uint64_t BitsOfOne(DType dtype);

}  // namespace lode::kernels
