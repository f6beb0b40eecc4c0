#include "ops/simd/arrays/activation.h"

#include <limits>

#include "framework/base/parallel.h"
#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/activation.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/epilogue-inl.h"
#include "ops/simd/base/normal-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

template <class Function>
HWY_INLINE void Map(const float* in, float* out, int64_t count, const Function& function) {
  ForEachVector(count, [&](int64_t i, int64_t n) { Store(function(Load(in + i, n)), out + i, n); });
}

HWY_INLINE Vec Gelu(Vec x) { return x * NormalDistribution(x); }

HWY_INLINE Vec GeluTanh(Vec x) {
  return x * Quotient(Sigmoid(x * hn::MulAdd(x * x, Splat(kGeluCubic), Splat(kGeluLinear))));
}

// exp(x) - 1 is 2 t / (1 - t) for t = tanh(x / 2), in which nothing cancels while x is negative.
HWY_INLINE Vec Elu(Vec x, float alpha) {
  const Fraction t = Tanh(AtMost(x, Splat(0)) * Splat(0.5F));
  return hn::IfThenElse(x < Splat(0), Splat(2 * alpha) * t.top / (t.bottom - t.top), x);
}

// tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2).
HWY_INLINE Vec Mish(Vec x) {
  const Vec e = Exp(AtMost(x, Splat(20)));
  const Vec n = e * (e + Splat(2));
  return x * (n / (n + Splat(2)));
}

HWY_NOINLINE HWY_FLATTEN void ActivateRange(const Activation& activation, const float* in,
                                            float* out, int64_t count) {
  using Kind = Activation::Kind;
  const Activation f = activation;  // A copy, which stores to `out` cannot change.
  switch (f.kind) {
    case Kind::kIdentity:
      if (in != out) std::copy_n(in, count, out);
      return;
    case Kind::kClip:
      return Map(in, out, count, [&](Vec x) { return Clip(x, f.low, f.high); });
    case Kind::kLeakyRelu:
      return Map(in, out, count,
                 [&](Vec x) { return hn::IfThenElse(x < Splat(0), x * Splat(f.alpha), x); });
    case Kind::kHardSigmoid:
      return Map(in, out, count,
                 [&](Vec x) { return Clip(x * Splat(f.alpha) + Splat(f.beta), f.low, f.high); });
    case Kind::kHardSwish:
      return Map(in, out, count, [&](Vec x) { return HardSwish(x, f); });
    case Kind::kSigmoid:
      return Map(in, out, count, [](Vec x) { return Quotient(Sigmoid(x)); });
    case Kind::kSwish:
      return Map(in, out, count, [&](Vec x) { return x * Quotient(Sigmoid(x * Splat(f.alpha))); });
    case Kind::kTanh:
      return Map(in, out, count, [](Vec x) { return Quotient(Tanh(x)); });
    case Kind::kGelu:
      return Map(in, out, count, [](Vec x) { return Gelu(x); });
    case Kind::kGeluTanh:
      return Map(in, out, count, [](Vec x) { return GeluTanh(x); });
    case Kind::kExp:
      return Map(in, out, count, [](Vec x) { return Exp(x); });
    case Kind::kElu:
      return Map(in, out, count, [&](Vec x) { return Elu(x, f.alpha); });
    case Kind::kMish:
      return Map(in, out, count, [](Vec x) { return Mish(x); });
  }
}

HWY_INLINE void SoftmaxBand(const float* in, float* out, int64_t rows, int64_t columns) {
  const Vec lowest = Splat(-std::numeric_limits<float>::infinity());
  const int64_t rest = columns % kLanes;
  const int64_t whole = columns - rest;
  Vec ends[kMaxBandRows];
  Vec most[kMaxBandRows];
  Vec sums[kMaxBandRows];
  float scales[kMaxBandRows];
  for (int64_t r = 0; r < rows; ++r) {
    const float* x = in + r * columns;
    Vec high = rest > 0 ? hn::IfThenElse(FirstLanes(rest), Load(x + whole, rest), lowest) : lowest;
    ends[r] = high;
    int64_t i = 0;
    for (; i + kLanes < whole; i += 2 * kLanes)
      high = hn::Max(high, hn::Max(Load(x + i), Load(x + i + kLanes)));
    if (i < whole) high = hn::Max(high, Load(x + i));
    most[r] = hn::MaxOfLanes(kFloats, high);
  }
  for (int64_t r = 0; r < rows; ++r) {
    const Vec high = most[r];
    Vec sum = rest > 0 ? ExpOfNegative(ends[r] - high) : Splat(0);
    ends[r] = sum;
    for (int64_t i = r * columns; i < r * columns + whole; i += kLanes) {
      const Vec e = ExpOfNegative(Load(in + i) - high);
      sum = sum + e;
      Store(e, out + i);
    }
    sums[r] = sum;
  }
  for (int64_t r = 0; r < rows; ++r) scales[r] = 1 / SumOfLanes(sums[r]);
  for (int64_t r = 0; r < rows; ++r) {
    const Vec scale = Splat(scales[r]);
    for (int64_t i = r * columns; i < r * columns + whole; i += kLanes) {
      Store(Load(out + i) * scale, out + i);
    }
  }
  for (int64_t r = 0; rest > 0 && r < rows; ++r) {
    Store(ends[r] * Splat(scales[r]), out + r * columns + whole, rest);
  }
}

HWY_FLATTEN void SoftmaxRows(const float* in, float* out, int64_t rows, int64_t columns) {
  ForEachBand(rows, columns, [&](int64_t first, int64_t count) {
    SoftmaxBand(in + first * columns, out + first * columns, count, columns);
  });
}

}  // namespace

HWY_FLATTEN void FinishTile(float* sums, int64_t rows, int64_t width, const Epilogue& epilogue,
                            const TilePlace& place) {
  const int64_t columns = std::min(place.columns, width);
  const int64_t stride = place.stride;
  float* out = place.out + place.offset;
  const auto add = [&](const float* from, int64_t from_stride) {
    ForEachVector(columns, [&](int64_t i, int64_t n) {
      for (int64_t r = 0; r < rows; ++r) {
        float* sum = sums + r * width + i;
        Store(Load(sum) + Load(from + r * from_stride + i, n), sum);
      }
    });
  };
  const float* residual = epilogue.residual ? epilogue.residual + place.offset : nullptr;
  if (epilogue.bias != nullptr) add(epilogue.bias + place.column, 0);
  if (epilogue.accumulate) add(out, stride);
  if (residual != nullptr && !epilogue.residual_last) add(residual, stride);
  ActivateRange(epilogue.activation, sums, sums, rows * width);
  const Vec scale = Splat(epilogue.scale);
  const Vec shift = Splat(epilogue.shift);
  const bool add_last = residual != nullptr && epilogue.residual_last;
  ForEachVector(columns, [&](int64_t i, int64_t n) {
    for (int64_t r = 0; r < rows; ++r) {
      Vec x = Load(sums + r * width + i) * scale + shift;
      if (add_last) x = x + Load(residual + r * stride + i, n);
      Store(epilogue.grid != nullptr ? OnGrid(x, *epilogue.grid) : x, out + r * stride + i, n);
    }
  });
}

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

void Activate(const Activation& activation, const float* in, float* out, int64_t count) {
  ParallelRanges(count, 2, [&](int64_t begin, int64_t end) {
    LODE_DISPATCH(ActivateRange)(activation, in + begin, out + begin, end - begin);
  });
}

void Softmax(const float* in, float* out, int64_t rows, int64_t columns) {
  ParallelRanges(rows, 4 * columns, [&](int64_t begin, int64_t end) {
    LODE_DISPATCH(SoftmaxRows)(in + begin * columns, out + begin * columns, end - begin, columns);
  });
}

}  // namespace lode::simd
#endif
