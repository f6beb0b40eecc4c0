// Products that compute a run of equal rows once.
#pragma once

#include "ops/simd/matmul/tiles.h"

namespace lode::simd {

// As Multiply. Images that were padded to one size, or that have a plain background, keep long runs
// of equal pixels through every layer of convolutions, and a pointwise layer gives those one
// result.
void MultiplyDistinctRows(const TiledProduct& product);

}  // namespace lode::simd
