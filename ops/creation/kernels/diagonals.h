// The diagonals of the matrices that two axes of a tensor span.
#pragma once

#include <cstdint>

#include "ops/shape/kernels/strided.h"

namespace lode::kernels {

// The elements whose position on `column_axis` less that on `row_axis` is `offset`. The view has
// the tensor's other axes, and then one along the diagonal. The axes are valid, and may be
// negative.
StridedView DiagonalOf(const Operand& tensor, int64_t offset, int64_t row_axis = 0,
                       int64_t column_axis = 1);

}  // namespace lode::kernels
