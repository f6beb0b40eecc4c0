// The `head_number` of Paddle's older matmul.
#pragma once

#include "absl/status/status.h"
#include "framework/graph/translation.h"

namespace lode::kernels {

// Cuts the columns of X into heads, multiplies each by its own part of Y, and puts the products
// side by side. Y is cut along its rows if it has as many as X has columns, and else along its
// columns.
absl::Status TranslateMatmulOfHeads(Translation& t);

}  // namespace lode::kernels
