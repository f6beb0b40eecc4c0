#include "ops/simd/targets.h"

namespace lode::simd {

// Asks for the features that each target's code can use. The answers also reflect whether the
// operating system saves the wider registers.
Target BestTarget() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2")) return Target::kBaseline;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  if (!avx2) return Target::kSse4;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx512 ? Target::kAvx512 : Target::kAvx2;
#else
  return Target::kBaseline;
#endif
}

}  // namespace lode::simd
