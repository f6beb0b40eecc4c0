// Public API: how exactly the optimised path multiplies.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace lode {

// Of the optimised path's float32 products on the CPU.
enum class Precision : uint8_t {
  kFp32,
  // Where it is faster, products with weights that the program does not write round their operands
  // to bfloat16, and sum in float32. A processor with no such instructions warns and uses kFp32.
  kBf16,
  // Large products of that kind round each column of their weights, and each row of their input, to
  // 8 bits, and sum in integers. A processor without AVX2 warns and uses kFp32.
  kInt8,
};

std::string_view PrecisionName(Precision precision);  // Such as "fp32".
absl::StatusOr<Precision> ParsePrecision(std::string_view name);

}  // namespace lode
