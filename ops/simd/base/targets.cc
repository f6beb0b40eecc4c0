#include "ops/simd/base/targets.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "framework/base/status.h"

namespace lode::simd {
namespace {

// Asks for the features that each target's code can use. The answers also reflect whether the
// operating system saves the wider registers.
Target SupportedTarget() {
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

Target AllowedTarget() {
  const char* text = std::getenv("LODE_MAX_ISA");
  const std::string_view name = text != nullptr ? text : "";
  if (name == "baseline") return Target::kBaseline;
  if (name == "sse4") return Target::kSse4;
  if (name == "avx2") return Target::kAvx2;
  if (!name.empty() && name != "avx512") {
    WarnOnce(Cat("LODE_MAX_ISA is '", text,
                 "', and is ignored; set it to baseline, sse4, avx2 or avx512"));
  }
  return Target::kAvx512;
}

}  // namespace

Target BestTarget() {
  static const Target best = std::min(SupportedTarget(), AllowedTarget());
  return best;
}

}  // namespace lode::simd
