// Masks and broadcasts made explicit, for the ops that take them as indices.
#pragma once

#include "framework/op/kernel.h"

namespace lode::kernels {

absl::StatusOr<Shape> BroadcastTogether(InputList inputs);

// The bytes of a host operand broadcast to `shape`, in scratch memory unless it has that shape.
absl::StatusOr<const std::byte*> BroadcastBytes(const Operand& input, const Shape& shape,
                                                Scratch& scratch);

// The gradient of that: sums the elements at `spread`, which have `shape`, into a host operand.
absl::Status SumOverBroadcast(void* spread, const Shape& shape, Operand& sums);

// Writes a row of coordinates for each element that is not zero, and returns how many there are.
int64_t ListNonzero(const Operand& condition, int64_t* rows);

}  // namespace lode::kernels
