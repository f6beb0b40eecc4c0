// Casting on the host, for the ops that convert an input.
#pragma once

#include "absl/functional/function_ref.h"
#include "ops/elementwise/args.h"

namespace lode::kernels {

// Writes the elements of a host operand to `out`, as `dtype`.
void CastElements(const Operand& x, DType dtype, void* out);

// A host operand as `dtype`: itself, or a copy in scratch memory.
Operand ConvertedTo(DType dtype, const Operand& x, Scratch& scratch);

// Such integers are rare, so kernels widen them to int32 in place of having code for each.
constexpr bool IsNarrowInteger(DType dtype) {
  return dtype == DType::kInt8 || dtype == DType::kUInt8 || dtype == DType::kInt16;
}

// Has `compute` write a result of `dtype`, which it then casts into `out`.
absl::Status ComputeAs(DType dtype, Operand& out, Scratch& scratch,
                       absl::FunctionRef<absl::Status(Operand&)> compute);

}  // namespace lode::kernels
