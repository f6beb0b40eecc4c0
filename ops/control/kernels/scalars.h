// The single numbers that steer control ops, which no inference has checked.
#pragma once

#include "framework/op/kernel.h"

namespace lode::kernels {

inline absl::StatusOr<bool> ReadCondition(DType dtype, const Shape& shape, const void* data) {
  LODE_REQUIRE(dtype == DType::kBool && shape.numel() == 1, "the condition is ", dtype, " ", shape,
               ", but must be one bool; compare it or reduce it first");
  return *static_cast<const uint8_t*>(data) != 0;
}

inline bool IsIndex(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

inline absl::StatusOr<int64_t> ReadIndex(const char* slot, const Operand& index) {
  LODE_REQUIRE(IsIndex(index.dtype) && index.numel() == 1, "input ", slot, " is ", index.dtype, " ",
               index.shape, ", but must be one int32 or int64");
  return index.IndexAt(0);
}

}  // namespace lode::kernels
