// Operands as the vector routines for quantised values take them.
#pragma once

#include "framework/op/kernel.h"
#include "ops/simd/arrays/requantize.h"

namespace lode::kernels {

inline simd::Encoded EncodedOf(const Operand& values, const Operand* grid) {
  return {values.data, grid != nullptr ? grid->as<simd::Grid>() : nullptr};
}

// `stored` is what FinishStages or Requantize gave.
inline absl::Status CheckEncoded(bool stored) {
  LODE_REQUIRE(stored,
               "a quantised layer met a NaN, which 8 bits cannot hold. Mend the input, or skip the "
               "pass multiply_integers to let it spread");
  return absl::OkStatus();
}

}  // namespace lode::kernels
