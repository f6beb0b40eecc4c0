#include <algorithm>

#include "framework/base/status.h"
#include "framework/op/registry.h"
#include "ops/simd/matmul/bf16.h"
#include "ops/simd/matmul/int8.h"

namespace lode {

absl::Status CheckProcessorHas(Precision precision) {
  LODE_REQUIRE(precision != Precision::kBf16 || simd::HasBf16(),
               "precision bf16 needs a processor with AVX512_BF16");
  LODE_REQUIRE(precision != Precision::kInt8 || simd::HasInt8(),
               "precision int8 needs a processor with AVX2");
  return absl::OkStatus();
}

Precision simd::PrecisionFor(int64_t k, int64_t n, Precision allowed) {
  if (allowed == Precision::kBf16 && Bf16Pays(k, n)) return allowed;
  // A smaller product would spend what it saves on rounding its input.
  const bool large = std::min(k, n) >= 64 && k <= kMaxInt8Depth;
  return allowed == Precision::kInt8 && large ? allowed : Precision::kFp32;
}

int64_t simd::PackedRows(int64_t k, Precision precision) {
  if (precision == Precision::kInt8) return Int8Steps(k) + kInt8TrailerRows;
  return precision == Precision::kBf16 ? (k + 1) / 2 : k;
}

}  // namespace lode
