// Applies an Epilogue to a tile of sums held in registers.

// Highway includes this once for each target, so the guard toggles.
#if defined(LODE_OPS_SIMD_EPILOGUE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LODE_OPS_SIMD_EPILOGUE_INL_H_
#undef LODE_OPS_SIMD_EPILOGUE_INL_H_
#else
#define LODE_OPS_SIMD_EPILOGUE_INL_H_
#endif

#include "ops/simd/arrays/activation.h"
#include "ops/simd/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {

// Where a tile goes: its row r starts at out[offset + r * stride].
struct TilePlace {
  float* out;
  int64_t offset;  // Also into the residual.
  int64_t stride;
  int64_t column;   // Of the first value, for the bias.
  int64_t columns;  // How many are left in the row; those of the tile beyond them are dropped.
};

HWY_INLINE Vec HardSwish(Vec x, const Activation& f) {
  return x * (Clip(x + Splat(f.beta), f.low, f.high) * Splat(f.alpha));
}

// A tie goes to the even level, and a NaN stays one.
HWY_INLINE Vec OnGrid(Vec x, const Grid& grid) {
  return hn::Round(Clip(x * Splat(grid.inverse), grid.low, grid.high)) * Splat(grid.step);
}

// The general case, from memory. `sums` has `width` floats a row, in whole vectors, and is spoilt.
void FinishTile(float* sums, int64_t rows, int64_t width, const Epilogue& epilogue,
                const TilePlace& place);

template <int kRows, int kVectors, class Function>
HWY_INLINE void ForEachInTile(Vec (&tile)[kRows][kVectors], const Function& function) {
  LODE_UNROLL for (int r = 0; r < kRows; ++r) {
    LODE_UNROLL for (int v = 0; v < kVectors; ++v) function(tile[r][v]);
  }
}

// Calls function(vector, address, lanes) for the tile laid over memory.
template <int kRows, int kVectors, class Float, class Function>
HWY_INLINE void ForEachInTile(Vec (&tile)[kRows][kVectors], Float* row, int64_t stride,
                              int64_t last_lanes, const Function& function) {
  LODE_UNROLL for (int r = 0; r < kRows; ++r, row += stride) {
    KeepInRegister(row);
    LODE_UNROLL for (int v = 0; v < kVectors; ++v) {
      function(tile[r][v], row + v * kLanes, v + 1 < kVectors ? kLanes : last_lanes);
    }
  }
}

constexpr int kLine = 16;  // The floats in a cache line.

// The short pieces of distant rows that a tile covers are more than the CPU can foresee.
template <int kRows, int kVectors>
HWY_INLINE void PrefetchTile(const float* row, int64_t stride) {
  LODE_UNROLL for (int r = 0; r < kRows; ++r, row += stride) {
    KeepInRegister(row);
    LODE_UNROLL for (int i = kVectors * kLanes - 1; i >= 0; i -= kLine) __builtin_prefetch(row + i);
  }
}

// Finishes the common cases in registers: no costly masks, and an activation of a few instructions.
template <int kRows, int kVectors>
HWY_INLINE void StoreTile(Vec (&tile)[kRows][kVectors], const Epilogue& e, const TilePlace& place) {
  using Kind = Activation::Kind;
  constexpr int64_t kWidth = kVectors * kLanes;
  const Activation& f = e.activation;
  const bool cheap =
      f.kind == Kind::kIdentity || f.kind == Kind::kClip || f.kind == Kind::kHardSwish;
  const int64_t last_lanes = kFreeMasks ? place.columns - (kWidth - kLanes) : kLanes;
  if (!kTuned || !cheap || (!kFreeMasks && place.columns < kWidth)) {
    HWY_ALIGN float sums[kRows * kWidth];
    ForEachInTile(tile, +sums, kWidth, kLanes, [](Vec& x, float* at, int64_t) { Store(x, at); });
    return FinishTile(sums, kRows, kWidth, e, TilePlace(place));
  }
  float* out = place.out + place.offset;
  const int64_t stride = place.stride;
  const auto add = [&](const float* from, int64_t from_stride) {
    ForEachInTile(tile, from, from_stride, last_lanes,
                  [](Vec& x, const float* at, int64_t n) { x = x + Load(at, n); });
  };
  if (e.bias != nullptr) add(e.bias + place.column, 0);
  if (e.accumulate) add(out, stride);
  if (e.residual != nullptr && !e.residual_last) add(e.residual + place.offset, stride);
  if (f.kind == Kind::kClip) {
    ForEachInTile(tile, [&](Vec& x) { x = Clip(x, f.low, f.high); });
  } else if (f.kind == Kind::kHardSwish) {
    ForEachInTile(tile, [&](Vec& x) { x = HardSwish(x, f); });
  }
  if (e.scale != 1 || e.shift != 0) {
    ForEachInTile(tile, [&](Vec& x) { x = x * Splat(e.scale) + Splat(e.shift); });
  }
  if (e.residual != nullptr && e.residual_last) add(e.residual + place.offset, stride);
  if (e.grid != nullptr) ForEachInTile(tile, [&](Vec& x) { x = OnGrid(x, *e.grid); });
  ForEachInTile(tile, out, stride, last_lanes,
                [](Vec& x, float* at, int64_t n) { Store(x, at, n); });
}

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
