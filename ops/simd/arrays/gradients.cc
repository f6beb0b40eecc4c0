#include "ops/simd/arrays/gradients.h"

#include <cmath>

#include "framework/base/parallel.h"
#include "ops/simd/base/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/simd/arrays/gradients.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "ops/simd/base/normal-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lode::simd::HWY_NAMESPACE {
namespace {

// The derivative of x * sigmoid(u), for a function u of x.
HWY_INLINE Vec GatedDerivative(Vec x, Vec u, Vec derivative_of_u) {
  const Vec gate = Quotient(Sigmoid(u));
  return hn::MulAdd(x * gate * (Splat(1) - gate), derivative_of_u, gate);
}

HWY_FLATTEN void ChainRange(const Activation& activation, const float* at, const float* d_y,
                            float* d_x, int64_t count) {
  using Kind = Activation::Kind;
  const Activation f = activation;  // A copy, which stores to `d_x` cannot change.
  const Vec one = Splat(1);
  const auto chain = [&](const auto& derivative_at) {
    ForEachVector(count, [&](int64_t i, int64_t n) {
      const Vec slope = derivative_at(Load(at + i, n));
      Store(hn::IfThenZeroElse(slope == Splat(0), Load(d_y + i, n) * slope), d_x + i, n);
    });
  };
  switch (f.kind) {
    case Kind::kClip:
      return chain([&](Vec y) {
        const Vec above = hn::IfThenElseZero(y > Splat(f.low), one);
        return std::isinf(f.high) ? above : hn::IfThenElseZero(y < Splat(f.high), above);
      });
    case Kind::kSigmoid:
      return chain([&](Vec y) { return y * (one - y); });
    case Kind::kTanh:
      return chain([&](Vec y) { return hn::NegMulAdd(y, y, one); });
    case Kind::kExp:
      return chain([](Vec y) { return y; });
    case Kind::kLeakyRelu:
      return chain([&](Vec x) { return hn::IfThenElse(x < Splat(0), Splat(f.alpha), one); });
    case Kind::kSwish:
      return chain([&](Vec x) { return GatedDerivative(x, x * Splat(f.alpha), Splat(f.alpha)); });
    case Kind::kGelu:
      return chain([](Vec x) {
        constexpr float kDensityAtZero = 0.398942280F;
        return hn::MulAdd(x * Splat(kDensityAtZero), Bell(x), NormalDistribution(x));
      });
    case Kind::kGeluTanh:
      return chain([](Vec x) {
        const Vec bend = x * x * Splat(kGeluCubic);
        return GatedDerivative(x, x * (bend + Splat(kGeluLinear)),
                               hn::MulAdd(bend, Splat(3), Splat(kGeluLinear)));
      });
    default:
      return;
  }
}

// The sum of term(index, lanes), which must be zero beyond those lanes.
template <class Term>
HWY_INLINE float SumOfRow(int64_t columns, const Term& term) {
  Vec sum = Splat(0);
  ForEachVector(columns, [&](int64_t i, int64_t n) { sum = sum + term(i, n); });
  return SumOfLanes(sum);
}

HWY_FLATTEN void ChainSoftmaxRows(const float* y, const float* d_y, float* d_x, int64_t rows,
                                  int64_t columns, bool logarithm) {
  for (; rows > 0; --rows, y += columns, d_y += columns, d_x += columns) {
    const Vec sum = Splat(SumOfRow(columns, [&](int64_t i, int64_t n) {
      return logarithm ? Load(d_y + i, n) : Load(d_y + i, n) * Load(y + i, n);
    }));
    ForEachVector(columns, [&](int64_t i, int64_t n) {
      const Vec result = Load(y + i, n);
      const Vec gradient = Load(d_y + i, n);
      Store(logarithm ? gradient - ExpOfNegative(result) * sum : result * (gradient - sum), d_x + i,
            n);
    });
  }
}

HWY_FLATTEN void ChainNormalizedRows(const float* x, const float* scale, const float* d_y,
                                     int64_t rows, int64_t columns, float epsilon,
                                     LayerNormGradients d) {
  const auto average = [&](const auto& term) {
    return SumOfRow(columns, term) / static_cast<float>(columns);
  };
  for (int64_t row = 0; row < rows; ++row, x += columns, d_y += columns) {
    // As in LayerNorm, elements are measured from the first of their row.
    const Vec pivot = Splat(columns > 0 ? x[0] : 0);
    const auto less = [&](Vec centre) {
      return [=](int64_t i, int64_t n) {
        return hn::IfThenElseZero(FirstLanes(n), Load(x + i, n) - pivot - centre);
      };
    };
    const auto deviation = less(Splat(average(less(Splat(0)))));
    const auto scaled = [&](int64_t i, int64_t n) {
      return scale != nullptr ? Load(d_y + i, n) * Load(scale + i, n) : Load(d_y + i, n);
    };
    const float variance =
        average([&](int64_t i, int64_t n) { return deviation(i, n) * deviation(i, n); });
    const Vec factor = Splat(1 / std::sqrt(variance + epsilon));
    const Vec level = Splat(average(scaled));
    const Vec tilt =
        factor *
        Splat(average([&](int64_t i, int64_t n) { return scaled(i, n) * deviation(i, n); }));
    ForEachVector(columns, [&](int64_t i, int64_t n) {
      const Vec normalized = deviation(i, n) * factor;
      const Vec gradient = Load(d_y + i, n);
      if (d.x != nullptr)
        Store((scaled(i, n) - level - normalized * tilt) * factor, d.x + row * columns + i, n);
      if (d.scale != nullptr)
        Store(hn::MulAdd(gradient, normalized, Load(d.scale + i, n)), d.scale + i, n);
      if (d.shift != nullptr) Store(gradient + Load(d.shift + i, n), d.shift + i, n);
    });
  }
}

}  // namespace

}  // namespace lode::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lode::simd {

bool HasGradient(const Activation& activation) {
  using enum Activation::Kind;
  constexpr Activation::Kind kKinds[] = {kClip,      kSigmoid, kTanh, kExp,
                                         kLeakyRelu, kSwish,   kGelu, kGeluTanh};
  return std::ranges::count(kKinds, activation.kind) > 0;
}

void ActivationGradient(const Activation& activation, const float* at, const float* d_y, float* d_x,
                        int64_t count) {
  ParallelRanges(count, 2, [&](int64_t begin, int64_t end) {
    LODE_DISPATCH(ChainRange)(activation, at + begin, d_y + begin, d_x + begin, end - begin);
  });
}

void SoftmaxGradient(const float* y, const float* d_y, float* d_x, int64_t rows, int64_t columns,
                     bool logarithm) {
  const auto chain = LODE_DISPATCH(ChainSoftmaxRows);
  ParallelRanges(rows, 2 * columns, [&](int64_t begin, int64_t end) {
    const int64_t first = begin * columns;
    chain(y + first, d_y + first, d_x + first, end - begin, columns, logarithm);
  });
}

void LayerNormGradient(const float* x, const float* scale, const float* d_y, int64_t rows,
                       int64_t columns, float epsilon, const LayerNormGradients& d) {
  for (float* sums : {d.scale, d.shift}) {
    if (sums != nullptr) std::fill_n(sums, columns, 0.0F);
  }
  LODE_DISPATCH(ChainNormalizedRows)(x, scale, d_y, rows, columns, epsilon, d);
}

}  // namespace lode::simd
#endif
