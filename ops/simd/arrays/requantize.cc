#include "ops/simd/arrays/requantize.h"

#include <atomic>

#include "framework/base/parallel.h"
#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/requantize.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/bytes-inl.h"
#include "ops/simd/base/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// Calls body(vector of the tile, index in the matrices, column, lanes).
template <class Body>
HWY_INLINE void ForEachInPlace(float* tile, const StagePlace place, const Body& body) {
  const int64_t tile_stride = (place.width + kLanes - 1) / kLanes * kLanes;
  for (int64_t r = 0; r < place.rows; ++r, tile += tile_stride) {
    const int64_t start = place.offset + r * place.stride;
    ForEachVector(place.width,
                  [&](int64_t i, int64_t n) { body(tile + i, start + i, place.column + i, n); });
  }
}

// Calls use(load), where load(index, lanes) gives values.
template <class User>
HWY_INLINE void WithLoader(const Encoded& from, const User& use) {
  if (from.grid == nullptr) {
    const auto* floats = static_cast<const float*>(from.data);
    return use([=](int64_t i, int64_t n) { return Load(floats + i, n); });
  }
  const auto* bytes = static_cast<const uint8_t*>(from.data);
  const Grid grid = *from.grid;
  use([=](int64_t i, int64_t n) {
    return (LoadBytes(bytes + i, n) + Splat(grid.low)) * Splat(grid.step);
  });
}

HWY_INLINE void ApplyStage(float* tile, const StagePlace& place, const Stage& stage,
                           const Encoded& residual) {
  const int64_t size = place.rows * ((place.width + kLanes - 1) / kLanes * kLanes);
  const auto map = [&](const auto& function) {
    for (int64_t i = 0; i < size; i += kLanes) Store(function(Load(tile + i)), tile + i);
  };
  const auto* numbers = static_cast<const float*>(stage.numbers);
  switch (stage.kind) {
    case Stage::Kind::kRound:
      return map(
          [grid = *static_cast<const Grid*>(stage.numbers)](Vec x) { return OnGrid(x, grid); });
    case Stage::Kind::kActivate: {
      const ScopedThreads alone(1);
      return Activate(stage.activation, tile, tile, size);
    }
    case Stage::Kind::kAddResidual:
      return WithLoader(residual, [&](const auto& load) {
        ForEachInPlace(tile, place, [&](float* x, int64_t i, int64_t, int64_t n) {
          Store(Load(x) + load(i, n), x);
        });
      });
    case Stage::Kind::kAddColumns:
      return ForEachInPlace(tile, place, [&](float* x, int64_t, int64_t column, int64_t n) {
        Store(Load(x) + Load(numbers + column, n), x);
      });
    case Stage::Kind::kScale:
      return map([factor = Splat(*numbers)](Vec x) { return x * factor; });
    case Stage::Kind::kShift:
      return map([shift = Splat(*numbers)](Vec x) { return x + shift; });
  }
}

// Stores load(vector of the tile, index, lanes), having rounded it if there is a grid.
template <class Loader>
HWY_INLINE bool StoreRounded(float* tile, const StagePlace& place, const Loader& load,
                             const Grid* rounding, const Encoded& out) {
  auto* floats = static_cast<float*>(out.data);
  if (rounding == nullptr) {
    ForEachInPlace(tile, place, [&](float* x, int64_t i, int64_t, int64_t n) {
      Store(load(x, i, n), floats + i, n);
    });
    return true;
  }
  const Grid grid = *rounding;
  if (out.grid == nullptr) {
    ForEachInPlace(tile, place, [&](float* x, int64_t i, int64_t, int64_t n) {
      Store(OnGrid(load(x, i, n), grid), floats + i, n);
    });
    return true;
  }
  auto* bytes = static_cast<uint8_t*>(out.data);
  const Ints lowest = SplatInt(static_cast<int32_t>(grid.low));
  auto nans = hn::IsNaN(Splat(0));
  ForEachInPlace(tile, place, [&](float* x, int64_t i, int64_t, int64_t n) {
    const Vec level = Clip(load(x, i, n) * Splat(grid.inverse), grid.low, grid.high);
    nans = hn::Or(nans, n == kLanes ? hn::IsNaN(level) : hn::And(hn::IsNaN(level), FirstLanes(n)));
    StoreBytes(RoundToInts(level) - lowest, bytes + i, n);
  });
  return hn::AllFalse(kFloats, nans);
}

HWY_FLATTEN bool FinishTileInStages(float* tile, const StagePlace& place,
                                    std::span<const Stage> stages, const Encoded& residual,
                                    const Encoded& out) {
  const bool rounds = !stages.empty() && stages.back().kind == Stage::Kind::kRound;
  for (const Stage& stage : stages.first(stages.size() - rounds))
    ApplyStage(tile, place, stage, residual);
  return StoreRounded(
      tile, place, [](const float* x, int64_t, int64_t) { return Load(x); },
      rounds ? static_cast<const Grid*>(stages.back().numbers) : nullptr, out);
}

// Bytes that become bytes are looked up, 16 levels at a time. Returns how far it got.
HWY_INLINE int64_t LookUpBytes([[maybe_unused]] const Encoded& in, int64_t begin,
                               [[maybe_unused]] int64_t end, [[maybe_unused]] const Encoded& out) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  constexpr hn::ScalableTag<uint8_t> kBytes;
  const Grid from = *in.grid;
  const Grid to = *out.grid;
  HWY_ALIGN uint8_t table[256];
  for (int i = 0; i < 256; i += kLanes) {
    const Vec value = (hn::Iota(kFloats, i) + Splat(from.low)) * Splat(from.step);
    StoreBytes(RoundToInts(Clip(value * Splat(to.inverse), to.low, to.high)) -
                   SplatInt(static_cast<int32_t>(to.low)),
               table + i, kLanes);
  }
  const auto levels = static_cast<int>(from.high - from.low) + 1;
  for (; begin + 4 * kLanes <= end; begin += 4 * kLanes) {
    auto index = hn::LoadU(kBytes, static_cast<const uint8_t*>(in.data) + begin);
    auto found = hn::Zero(kBytes);
    for (int first = 0; first < levels; first += 16, index = index - hn::Set(kBytes, 16)) {
      // An index beyond these 16 gets its top bit set, which gives zero.
      const auto own = hn::SaturatedAdd(index, hn::Set(kBytes, 0x70));
      found = hn::Or(found, hn::TableLookupBytesOr0(hn::LoadDup128(kBytes, table + first), own));
    }
    hn::StoreU(found, kBytes, static_cast<uint8_t*>(out.data) + begin);
  }
#endif
  return begin;
}

HWY_FLATTEN bool RequantizeRange(const Encoded& in, int64_t begin, int64_t end,
                                 std::span<const Stage> stages, const Encoded& out) {
  constexpr int64_t kPiece = 2048;
  HWY_ALIGN float tile[kPiece];
  const bool only_rounds = stages.size() == 1 && stages[0].kind == Stage::Kind::kRound;
  if (only_rounds && in.grid != nullptr && out.grid != nullptr)
    begin = LookUpBytes(in, begin, end, out);
  bool stored = true;
  WithLoader(in, [&](const auto& load) {
    for (int64_t first = begin; first < end; first += kPiece) {
      const StagePlace place = {1, std::min(kPiece, end - first), 0, first, 0};
      if (stages.empty() || only_rounds) {
        stored &= StoreRounded(
            tile, place, [&](const float*, int64_t i, int64_t n) { return load(i, n); },
            only_rounds ? static_cast<const Grid*>(stages[0].numbers) : nullptr, out);
        continue;
      }
      ForEachInPlace(tile, place,
                     [&](float* x, int64_t i, int64_t, int64_t n) { Store(load(i, n), x); });
      stored &= simd::FinishStages(tile, place, stages, {}, out);
    }
  });
  return stored;
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

bool FinishStages(float* tile, const StagePlace& place, std::span<const Stage> stages,
                  const Encoded& residual, const Encoded& out) {
  return LODE_DISPATCH(FinishTileInStages)(tile, place, stages, residual, out);
}

bool Requantize(const Encoded& in, int64_t count, std::span<const Stage> stages,
                const Encoded& out) {
  std::atomic<bool> stored = true;
  ParallelRanges(count, 2, [&](int64_t begin, int64_t end) {
    if (!LODE_DISPATCH(RequantizeRange)(in, begin, end, stages, out)) stored = false;
  });
  return stored;
}

}  // namespace lode::simd
#endif
