#include "ops/simd/matmul/int8.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/tiles.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/matmul/int8.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

constexpr int kTileRows = 6;
constexpr int kTileVectors = 2;
constexpr int64_t kPassSteps = 256;  // A multiple of every run. So much of a strip stays in L1.

enum class Method : uint8_t { kWidening, kRuns, kVnni };

// One pass over the depth, for one or two panels.
struct Strip {
  int64_t a_stride;
  const float* b;
  int64_t b_panel_stride;
  int64_t steps;
  int64_t sums_stride;
  Method method;
  int64_t run;
  // What each run's 16-bit sums start from: minus what they would be for inputs that are all in
  // the centre of their range. That halves how far they can stray.
  const float* starts;
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

// Highway 1.0 lacks these instructions. As assembly they serve both widths of vector.
HWY_INLINE Ints MultiplyPairsOfBytes(Ints unsigned_bytes, Ints signed_bytes) {
  decltype(unsigned_bytes.raw) pairs;
  asm("vpmaddubsw %2, %1, %0" : "=v"(pairs) : "v"(unsigned_bytes.raw), "v"(signed_bytes.raw));
  return Ints{pairs};
}

HWY_INLINE Ints MultiplyPairsOfHalves(Ints a, Ints b) {
  decltype(a.raw) pairs;
  asm("vpmaddwd %2, %1, %0" : "=v"(pairs) : "v"(a.raw), "vm"(b.raw));
  return Ints{pairs};
}

HWY_INLINE Ints AddQuadsOfBytes(Ints sum, Ints unsigned_bytes, Ints signed_bytes) {
  auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(unsigned_bytes.raw), "x"(signed_bytes.raw));
#else
  asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(unsigned_bytes.raw), "v"(signed_bytes.raw));
#endif
  return Ints{raw};
}

constexpr hn::ScalableTag<int16_t> kHalves;
HWY_INLINE auto Halves(Ints x) { return hn::BitCast(kHalves, x); }

// Without the barrier GCC makes all of a step's products before it adds any, and spills them.
HWY_INLINE Ints InOrder(Ints x) {
  auto raw = x.raw;
  asm volatile("" : "+v"(raw));
  return Ints{raw};
}

template <int kRows, int kVectors, class Input, class Weights, class Add>
HWY_INLINE void AddStep(const Strip& s, const uint8_t* a, const float* b,
                        Ints (&tile)[kRows][kVectors], Input input, Weights weights, Add add) {
  Ints w[kVectors];
  LODE_UNROLL for (int v = 0; v < kVectors; ++v) w[v] =
      weights(LoadWords(b + v * s.b_panel_stride));
  LODE_UNROLL for (int r = 0; r < kRows; ++r) {
    int32_t quad = 0;
    std::memcpy(&quad, a + r * s.a_stride, sizeof(quad));
    const Ints x = input(SplatInt(quad));
    LODE_UNROLL for (int v = 0; v < kVectors; ++v) tile[r][v] = InOrder(add(tile[r][v], x, w[v]));
  }
}

template <Method kMethod, int kRows, int kVectors>
HWY_INLINE void AddProducts(const Strip& s, const uint8_t* a, const float* b,
                            Ints (&tile)[kRows][kVectors]) {
  const auto same = [](Ints x) { return x; };
  if constexpr (kMethod == Method::kVnni) {
    AddStep(s, a, b, tile, same, same,
            [](Ints sum, Ints x, Ints w) { return AddQuadsOfBytes(sum, x, w); });
  } else if constexpr (kMethod == Method::kRuns) {
    AddStep(s, a, b, tile, same, same, [](Ints sum, Ints x, Ints w) {
      return hn::BitCast(kInts, Halves(sum) + Halves(MultiplyPairsOfBytes(x, w)));
    });
  } else {
    const auto add = [](Ints sum, Ints x, Ints w) { return sum + MultiplyPairsOfHalves(x, w); };
    const auto high_signed = [](Ints w) {
      return hn::BitCast(kInts, hn::ShiftRight<8>(Halves(w)));
    };
    const auto high_unsigned = [](Ints x) {
      return hn::BitCast(kInts, hn::ShiftRight<8>(hn::BitCast(hn::ScalableTag<uint16_t>(), x)));
    };
    const auto raised = [](Ints x) { return hn::BitCast(kInts, hn::ShiftLeft<8>(Halves(x))); };
    AddStep(s, a, b, tile, high_unsigned, high_signed, add);
    asm volatile("" : "+r"(a), "+r"(b));  // Loading the bytes again is cheaper than keeping them.
    AddStep(
        s, a, b, tile, [&](Ints x) { return high_unsigned(raised(x)); },
        [&](Ints w) { return high_signed(raised(w)); }, add);
  }
}

template <Method kMethod, int kRows, int kVectors>
HWY_FLATTEN void AddTile(const Strip& strip, const uint8_t* a, float* sums, int64_t ahead) {
  const Strip s = strip;  // A copy, which stores to `sums` cannot change.
  constexpr bool kRuns = kMethod == Method::kRuns;
  const float* b = s.b;
  const float* starts = s.starts;
  for (int64_t left = s.steps; left > 0; starts += kVectors * kLanes) {
    Ints tile[kRows][kVectors];
    LODE_UNROLL for (int i = 0; i < kRows * kVectors; ++i) tile[i / kVectors][i % kVectors] =
        kRuns ? LoadWords(starts + i % kVectors * kLanes) : SplatInt(0);
    int64_t steps = kRuns ? std::min(s.run, left) : left;
    for (left -= steps; steps > 0; --steps, a += 4, b += kLanes) {
      __builtin_prefetch(b + ahead, /*write=*/0, /*locality=*/2);
      AddProducts<kMethod>(s, a, b, tile);
    }
    float* row = sums;
    LODE_UNROLL for (int r = 0; r < kRows; ++r, row += s.sums_stride) {
      KeepInRegister(row);
      LODE_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Ints wide = kRuns ? MultiplyPairsOfHalves(tile[r][v], SplatInt(0x10001)) : tile[r][v];
        StoreWords(LoadWords(row + v * kLanes) + wide, row + v * kLanes);
      }
    }
  }
}

template <int... kIndex>
constexpr auto ListTiles(std::integer_sequence<int, kIndex...>) {
  return std::array{AddTile<static_cast<Method>(kIndex / kTileVectors / kTileRows),
                            kIndex / kTileVectors % kTileRows + 1, kIndex % kTileVectors + 1>...};
}

Method MethodFor(int64_t run) {
  if (UsesVnni()) return Method::kVnni;
  return run > 0 ? Method::kRuns : Method::kWidening;
}

void AddPass(Strip s, int centre, const uint8_t* a, int64_t rows, int64_t vectors, float* sums) {
  HWY_ALIGN float starts[kPassSteps * kTileVectors * kLanes];
  s.starts = starts;
  const Ints centres = SplatInt(static_cast<int32_t>(centre * 0x01010101U));
  float* start = starts;
  for (int64_t first = 0; s.method == Method::kRuns && first < s.steps; first += s.run) {
    for (int64_t v = 0; v < vectors; ++v, start += kLanes) {
      const float* b = s.b + v * s.b_panel_stride;
      auto sum = hn::Zero(kHalves);
      for (int64_t step = first; step < std::min(first + s.run, s.steps); ++step)
        sum = sum - Halves(MultiplyPairsOfBytes(centres, LoadWords(b + step * kLanes)));
      StoreWords(hn::BitCast(kInts, sum), start);
    }
  }
  static constexpr auto kTiles =
      ListTiles(std::make_integer_sequence<int, 3 * kTileRows * kTileVectors>());
  for (int64_t row = 0, tile = 0; row < rows; ++tile) {
    const int64_t height = NextPiece(rows - row, kTileRows);
    // The tiles take turns to ask for the panels of the next strip.
    kTiles[(static_cast<int>(s.method) * kTileRows + height - 1) * kTileVectors + vectors - 1](
        s, a + row * s.a_stride, sums + row * s.sums_stride,
        (kTileVectors + tile % kTileVectors) * s.b_panel_stride);
    row += height;
  }
}

#else

Method MethodFor(int64_t /*run*/) { return Method::kWidening; }

void AddPass(Strip s, int /*centre*/, const uint8_t* a, int64_t rows, int64_t vectors,
             float* sums) {
  for (int64_t r = 0; r < rows; ++r, a += s.a_stride, sums += s.sums_stride) {
    for (int64_t c = 0; c < vectors * kLanes; ++c) {
      const auto* w =
          reinterpret_cast<const int8_t*>(s.b + c / kLanes * s.b_panel_stride + c % kLanes);
      int32_t sum = 0;
      std::memcpy(&sum, sums + c, sizeof(sum));
      for (int64_t k = 0; k < 4 * s.steps; ++k) sum += a[k] * w[k / 4 * 4 * kLanes + k % 4];
      std::memcpy(sums + c, &sum, sizeof(sum));
    }
  }
}

#endif

HWY_FLATTEN void MultiplyStrip(const ByteRows a, const float* panels, int64_t steps,
                               int64_t vectors, float* sums, int64_t stride) {
  const int64_t panel_stride = PanelSize(steps + kInt8TrailerRows, kLanes);
  const auto trailer = [&](int64_t v, Int8Trailer row) {
    return panels + v * panel_stride + (steps + row) * kLanes;
  };
  // The centre is the same in all the panels, so the least word has the shortest run.
  const int32_t word = std::min(hn::GetLane(LoadWords(trailer(0, kRunAndCentre))),
                                hn::GetLane(LoadWords(trailer(vectors - 1, kRunAndCentre))));
  const int64_t run = word >> 8;
  const Method method = MethodFor(run);
  const int centre = method == Method::kRuns ? word & 0xff : 0;
  for (int64_t v = 0; v < vectors; ++v) {
    const Ints column_sums = LoadWords(trailer(v, kColumnSums));
    float* sum = sums + v * kLanes;
    for (int64_t r = 0; r < a.count; ++r, sum += stride)
      StoreWords(column_sums * SplatInt(centre - a.zeros[r]), sum);
  }
  for (int64_t step = 0; step < steps; step += kPassSteps) {
    AddPass({a.stride, panels + step * kLanes, panel_stride, std::min(kPassSteps, steps - step),
             stride, method, run, nullptr},
            centre, a.data + 4 * step, a.count, vectors, sums);
  }
  for (int64_t v = 0; v < vectors; ++v) {
    const Vec scales = Load(trailer(v, kColumnScales));
    float* sum = sums + v * kLanes;
    for (int64_t r = 0; r < a.count; ++r, sum += stride)
      Store(hn::ConvertTo(kFloats, LoadWords(sum)) * scales * Splat(a.scales[r]), sum);
  }
}

void MultiplyBands(const ByteRows& a, const float* panels, int64_t steps, int64_t n,
                   absl::FunctionRef<void(const ProductBand&)> finish) {
  HWY_ALIGN float sums[ByteRows::kMaxRows * ProductBand::kMaxWidth];
  for (int64_t column = 0; column < n; column += ProductBand::kMaxWidth) {
    const int64_t width = std::min(ProductBand::kMaxWidth, n - column);
    const int64_t vectors = DivideUp(width, kLanes);
    for (int64_t v = 0; v < vectors; v += kTileVectors) {
      MultiplyStrip(a, panels + (column / kLanes + v) * PanelSize(steps + kInt8TrailerRows, kLanes),
                    steps, std::min<int64_t>(kTileVectors, vectors - v), sums + v * kLanes,
                    vectors * kLanes);
    }
    finish({sums, vectors * kLanes, column, width});
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {
namespace {

// Each width of vector has its own encoding of the instruction, and its own flag.
bool CpuHasVnni() {
#ifdef __x86_64__
  if (BestTarget() == Target::kAvx512) return __builtin_cpu_supports("avx512vnni");
  unsigned registers[4] = {};
  __get_cpuid_count(7, 1, registers, registers + 1, registers + 2, registers + 3);
  return BestTarget() == Target::kAvx2 && (registers[0] & bit_AVXVNNI) != 0;
#else
  return false;
#endif
}

}  // namespace

bool HasInt8() { return CurrentTarget() >= Target::kAvx2; }

std::atomic<bool>& VnniAllowed() {
  static std::atomic<bool> allowed = true;
  return allowed;
}

bool UsesVnni() {
  static const bool has = CpuHasVnni();
  return has && CurrentTarget() == BestTarget() && VnniAllowed();
}

void MultiplyBytes(const ByteRows& a, const float* panels, int64_t steps, int64_t n,
                   absl::FunctionRef<void(const ProductBand&)> finish) {
  LODE_DISPATCH(MultiplyBands)(a, panels, steps, n, finish);
}

}  // namespace lode::simd
#endif
