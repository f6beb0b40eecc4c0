#include "ops/simd/matmul/int8.h"

#include <algorithm>
#include <cmath>

#include "ops/simd/arrays/requantize.h"
#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

class SimdInt8 : public KernelTest {
 protected:
  ~SimdInt8() override { VnniAllowed() = true; }

  // Row r of A is at its limit just where that drives a sum of column r furthest, up or down.
  void CheckExact(const GemmShape& s, const std::vector<float>& levels, int highest) {
    const int64_t stride = 4 * Int8Steps(s.k);
    std::vector<uint8_t> a(s.m * stride);
    std::vector<int32_t> zeros(s.m);
    for (int64_t r = 0; r < s.m; ++r) {
      zeros[r] = static_cast<int32_t>(Between(0, highest));
      for (int64_t k = 0; k < s.k; ++k) {
        const bool positive = levels[k * s.n + r % s.n] > 0;
        a[r * stride + k] = r % 3 == 2                 ? Between(0, highest)
                            : positive == (r % 3 == 0) ? highest
                                                       : 0;
      }
    }
    const FencedFloats packed = Floats(PackedMatrixSize(s.k, s.n, Precision::kInt8));
    PackInt8Matrix({levels.data(), s.n}, s.k, s.n, {highest, /*exact=*/true}, packed.data());
    const std::vector<float> ones(s.m, 1);
    for (const bool vnni : {false, true}) {
      VnniAllowed() = vnni;
      int64_t right = 0;
      MultiplyBytes({a.data(), stride, s.m, zeros.data(), ones.data()}, packed.data(),
                    Int8Steps(s.k), s.n, [&](const ProductBand& band) {
                      for (int64_t i = 0; i < s.m * band.width; ++i) {
                        const int64_t r = i / band.width;
                        const int64_t c = i % band.width;
                        int64_t sum = 0;
                        for (int64_t k = 0; k < s.k; ++k)
                          sum += (a[r * stride + k] - zeros[r]) *
                                 static_cast<int64_t>(levels[k * s.n + band.column + c]);
                        right += band.sums[r * band.stride + c] == static_cast<float>(sum);
                      }
                    });
      EXPECT_EQ(right, s.m * s.n) << s.m << " x " << s.k << " x " << s.n << " up to " << highest;
    }
  }

  std::vector<float> Levels(int64_t count, int64_t low, int64_t high) {
    std::vector<float> levels(count);
    for (float& level : levels) level = static_cast<float>(Between(low, high));
    return levels;
  }

  std::vector<float> Product(const GemmShape& s, const float* a, const float* b) {
    const FencedFloats packed = Floats(PackedMatrixSize(s.k, s.n, Precision::kInt8));
    PackMatrix({b, s.n}, s.k, s.n, packed.data(), Precision::kInt8);
    const FencedFloats c = Floats(s.m * s.n);
    Gemm(s, {a, s.k}, {packed.data(), Precision::kInt8}, c.data(), s.n);
    return {c.data(), c.data() + s.m * s.n};
  }
};
INSTANTIATE_TEST_SUITE_P(Simd, SimdInt8, testing::ValuesIn(Targets()), TargetName);

TEST_P(SimdInt8, SumsAreExactForEveryRun) {
  for (const int highest : {1, 127, 135, 255}) {
    for (const int most : {3, 12, 24, 40, 70, 128}) {
      const GemmShape s = {Between(1, 14), Between(1, 150), Between(1, 70)};
      CheckExact(s, Levels(s.k * s.n, -most, most - 1), highest);
    }
  }
}

TEST_P(SimdInt8, SumsAreExactWithAllOperandsAtTheirLimits) {
  for (const int highest : {127, 255}) {
    // On both sides of each weight at which a run must become shorter.
    for (const int level :
         {-128, -127, -65, -64, -63, -32, -16, -8, 7, 8, 15, 16, 31, 32, 63, 64, 65, 127})
      CheckExact({3, 130, 3}, Levels(390, level, level), highest);
  }
  CheckExact({3, kMaxInt8Depth, 1}, Levels(kMaxInt8Depth, -128, -128), 255);
  CheckExact({ByteRows::kMaxRows, 1030, 5}, Levels(5150, -20, 20), 255);
}

TEST_P(SimdInt8, RoundedOperandsStayWithinTwoPercent) {
  for (const GemmShape& s : {GemmShape{80, 67, 70}, {1, 1100, 130}}) {
    const FencedFloats a = Floats(s.m * s.k);
    const FencedFloats b = Floats(s.k * s.n);
    // Neither a loud row nor a loud column may cost the others anything.
    for (int64_t k = 0; k < s.k; ++k) {
      a[k] *= 1e6F;
      b[k * s.n] *= 1e6F;
    }
    const std::vector<float> got = Product(s, a.data(), b.data());
    double errors = 0;
    double sizes = 0;
    for (int64_t i = 0; i < s.m * s.n; ++i) {
      double sum = 0;
      for (int64_t k = 0; k < s.k; ++k) sum += 1.0 * a[i / s.n * s.k + k] * b[k * s.n + i % s.n];
      const double loudness = (i < s.n ? 1e6 : 1) * (i % s.n == 0 ? 1e6 : 1);
      errors += std::pow((got[i] - sum) / loudness, 2);
      sizes += std::pow(sum / loudness, 2);
    }
    EXPECT_LT(std::sqrt(errors / sizes), 0.02);
  }
}

TEST_P(SimdInt8, EachRowGivesWhatItDoesAlone) {
  const GemmShape s = {9, 70, 20};
  const FencedFloats a = Floats(s.m * s.k);
  const FencedFloats b = Floats(s.k * s.n);
  std::fill_n(a.data(), s.k, 0.0F);
  a[s.k + 69] = NAN;
  a[2 * s.k] = INFINITY;
  const std::vector<float> batch = Product(s, a.data(), b.data());
  EXPECT_EQ(std::count(batch.begin(), batch.begin() + s.n, 0.0F), s.n);
  EXPECT_EQ(std::ranges::count_if(batch, [](float x) { return std::isnan(x); }), 2 * s.n);
  for (int64_t r = 3; r < s.m; ++r) {
    EXPECT_TRUE(std::ranges::equal(Product({1, s.k, s.n}, &a[r * s.k], b.data()),
                                   std::span(batch).subspan(r * s.n, s.n)));
  }
}

TEST_P(SimdInt8, AWeightThatIsNotFiniteSpoilsOnlyItsColumn) {
  const FencedFloats a = Floats(64);
  const FencedFloats b = Floats(192);
  b[0] = NAN;
  b[4] = INFINITY;
  const std::vector<float> got = Product({1, 64, 3}, a.data(), b.data());
  EXPECT_TRUE(!std::isfinite(got[0]) && !std::isfinite(got[1]) && std::isfinite(got[2]));
}

TEST_P(SimdInt8, PackedWeightsTakeAQuarter) {
  EXPECT_LT(PackedMatrixSize(768, 768, Precision::kInt8), 0.255 * PackedMatrixSize(768, 768));
}

TEST_P(SimdInt8, BytesMoveFromOneGridToAnother) {
  const Grid from = {4, 0.25, -128, 127};
  const Grid to = {3, 0.5, -5, 60};
  std::vector<uint8_t> in(256 + 77);
  std::vector<uint8_t> expected;
  for (size_t i = 0; i < in.size(); ++i) {
    in[i] = i * 7 % 256;
    expected.push_back(
        static_cast<uint8_t>(std::clamp(std::nearbyint((in[i] - 128) * 0.75), -5.0, 60.0) + 5));
  }
  std::vector<uint8_t> out(in.size());
  EXPECT_TRUE(RoundToGrid({in.data(), &from}, std::ssize(in), to, {out.data(), &to}));
  EXPECT_EQ(out, expected);
}

}  // namespace
}  // namespace lode::simd
