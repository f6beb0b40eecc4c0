// What route_ids shares with the lookups that read its positions.
#pragma once

#include <cstdint>

namespace lode::kernels {

// Stands for a padding id. Not -1, which as a `padding_idx` means that there is none.
inline constexpr int64_t kPaddingPosition = -2;

}  // namespace lode::kernels
