#include "ops/simd/arrays/gradients.h"

#include <cmath>

#include "ops/nn/gradients.h"
#include "ops/simd/arrays/elementwise.h"
#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

LODE_KERNEL_TEST_SUITE(SimdGradients);

TEST_P(SimdGradients, Activations) {
  using enum Activation::Kind;
  constexpr int64_t kCount = 37;
  constexpr double kStep = 1e-7;
  for (const Activation& f : Activations()) {
    if (!HasGradient(f)) continue;
    const bool at_result =
        f.kind == kClip || f.kind == kSigmoid || f.kind == kTanh || f.kind == kExp;
    const FencedFloats at = Floats(kCount, 5);
    const FencedFloats d_y = Floats(kCount);
    const FencedFloats d_x = Floats(kCount);
    std::vector<double> expected(kCount);
    for (int64_t i = 0; i < kCount; ++i) {
      const double x = at[i];
      expected[i] = d_y[i] * (PlainActivation(f, x + kStep) - PlainActivation(f, x)) / kStep;
      if (at_result) at[i] = static_cast<float>(PlainActivation(f, x));
    }
    ActivationGradient(f, at.data(), d_y.data(), d_x.data(), kCount);
    EXPECT_TRUE(d_x.Matches(expected, 1e-5)) << static_cast<int>(f.kind);
  }
}

TEST_P(SimdGradients, Softmax) {
  for (const int64_t columns : {1, 16, 37}) {
    const FencedFloats y = Floats(columns, 3);
    const FencedFloats d_y = Floats(columns);
    const FencedFloats d_x = Floats(columns);
    Softmax(y.data(), y.data(), 1, columns);
    std::vector<double> expected(columns);
    for (int64_t i = 0; i < columns; ++i) {
      for (int64_t j = 0; j < columns; ++j)
        expected[i] += d_y[j] * y[j] * (static_cast<double>(i == j) - y[i]);
    }
    SoftmaxGradient(y.data(), d_y.data(), d_x.data(), 1, columns, /*logarithm=*/false);
    EXPECT_TRUE(d_x.Matches(expected, 1e-5));
    for (int64_t i = 0; i < columns; ++i) {
      d_y[i] *= y[i];
      y[i] = std::log(y[i]);
    }
    SoftmaxGradient(y.data(), d_y.data(), d_x.data(), 1, columns, /*logarithm=*/true);
    EXPECT_TRUE(d_x.Matches(expected, 1e-5));
  }
}

TEST_P(SimdGradients, LayerNorm) {
  for (const int64_t columns : {3, 16, 37}) {
    const FencedFloats x = Floats(columns, 3);
    const FencedFloats scale = Floats(columns);
    const FencedFloats d_y = Floats(columns);
    const FencedFloats unit = Floats(columns);
    float variance = 0;
    LayerNorm(x.data(), unit.data(), 1, columns, {.epsilon = 0.5F, .variances = &variance});
    std::vector<double> by_x(columns);
    std::vector<double> by_scale(columns);
    for (int64_t i = 0; i < columns; ++i) {
      by_scale[i] = d_y[i] * unit[i];
      for (int64_t j = 0; j < columns; ++j) {
        const double slope = static_cast<double>(i == j) - (1.0 + unit[i] * unit[j]) / columns;
        by_x[i] += d_y[j] * scale[j] * slope / std::sqrt(variance + 0.5);
      }
    }
    const FencedFloats d_x = Floats(columns);
    const FencedFloats d_scale = Floats(columns);
    const FencedFloats d_shift = Floats(columns);
    LayerNormGradient(x.data(), scale.data(), d_y.data(), 1, columns, 0.5F,
                      {d_x.data(), d_scale.data(), d_shift.data()});
    EXPECT_TRUE(d_x.Matches(by_x, 1e-5));
    EXPECT_TRUE(d_scale.Matches(by_scale, 1e-5));
    EXPECT_TRUE(d_shift.Matches(d_y.Doubles(), 0));
  }
}

}  // namespace
}  // namespace lode::simd
