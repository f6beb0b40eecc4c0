// What the CPU and CUDA kernels of one_hot and tril_triu share.
#pragma once

#include <cstdint>

#include "ops/creation/args.h"

namespace lode::kernels {

LODE_HOST_DEVICE inline bool InTriangle(const TrilTriuAttrs& attrs, int64_t row, int64_t column) {
  return attrs.lower ? column - row <= attrs.diagonal : column - row >= attrs.diagonal;
}

absl::Status DescribeBadOneHotId(int64_t id, int64_t position, int64_t depth);

}  // namespace lode::kernels
