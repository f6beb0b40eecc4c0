#include "framework/base/status.h"
#include "framework/op/registry.h"
#include "ops/simd/matmul/bf16.h"

namespace lode {

absl::Status CheckProcessorHas(Precision precision) {
  LODE_REQUIRE(precision != Precision::kBf16 || simd::HasBf16(),
               "precision bf16 needs a processor with AVX512_BF16");
  return absl::OkStatus();
}

Precision simd::PrecisionFor(int64_t k, int64_t n, Precision allowed) {
  return allowed == Precision::kBf16 && Bf16Pays(k, n) ? allowed : Precision::kFp32;
}

}  // namespace lode
