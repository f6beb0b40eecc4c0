// Picks the instruction set that the kernels run on. Include it before any Highway header.
#pragma once

#include <atomic>
#include <cstdint>

// Vectors of a size unknown to the compiler (SVE, RVV) cannot form arrays, and so not tiles.
#ifndef HWY_DISABLED_TARGETS
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#endif

// The version of a per-target function that suits this CPU. Highway's own dispatch would need
// libhwy.so, which spends 4 ms measuring a timer whenever a process loads it.
#define LODE_DISPATCH(function)                                                          \
  ::lode::simd::ChooseVersion(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_SSE4(function), \
                              HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function))

// Tiles stay in registers only if every loop over them is unrolled.
#define LODE_UNROLL _Pragma("GCC unroll 32")

namespace lode::simd {

// The baseline is what the compiler may assume: scalar code on x86-64, and NEON on 64-bit Arm.
enum class Target : uint8_t { kBaseline, kSse4, kAvx2, kAvx512 };

// The CPU supports this target and all those before it.
Target BestTarget();

// The best target, unless a test has lowered it. Packed weights hold for one target only.
inline std::atomic<Target>& CurrentTarget() {
  static std::atomic<Target> target = BestTarget();
  return target;
}

// A version is null if its target is not compiled.
template <class Function, class Sse4, class Avx2, class Avx512>
Function ChooseVersion(Function baseline, Sse4 sse4, Avx2 avx2, Avx512 avx512) {
  const Function versions[] = {baseline, sse4, avx2, avx512};
  const Function version =
      versions[static_cast<int>(CurrentTarget().load(std::memory_order_relaxed))];
  return version != nullptr ? version : baseline;
}

}  // namespace lode::simd
