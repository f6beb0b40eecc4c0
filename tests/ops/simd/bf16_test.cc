#include "ops/simd/matmul/bf16.h"

#include <cmath>

#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

class SimdBf16 : public KernelTest {
 protected:
  void SetUp() override {
    if (!HasBf16()) GTEST_SKIP() << "there are no bfloat16 products";
  }

  void Check(const GemmShape& s) {
    const FencedFloats a = Floats(s.m * s.k);
    const FencedFloats b = Floats(s.k * s.n, 2 / std::sqrt(1.0F + s.k));
    const MatrixView view = Coin() ? MatrixView{b.data(), s.n} : MatrixView{b.data(), 1, s.k};
    const int64_t c_stride = s.n + Between(0, 2);
    const FencedFloats bias = Floats(s.n);
    const FencedFloats residual = Floats(s.m * c_stride);
    const FencedFloats c = Floats(s.m * c_stride);
    const Epilogue epilogue = RandomEpilogue(bias, residual);
    std::vector<double> expected = c.Doubles();
    for (int64_t i = 0; i < s.m; ++i) {
      for (int64_t j = 0; j < s.n; ++j) {
        double sum = 0;
        for (int64_t k = 0; k < s.k; ++k) {
          sum += AsRead(a[i * s.k + k], Precision::kBf16) *
                 AsRead(b[k * view.row_stride + j * view.column_stride], Precision::kBf16);
        }
        PlainStore(epilogue, sum, j, i * c_stride + j, expected);
      }
    }
    const FencedFloats packed = Floats(PackedMatrixSize(s.k, s.n, Precision::kBf16));
    PackBf16Matrix(view, s.k, s.n, packed.data());
    Gemm(s, {a.data(), s.k}, {packed.data(), Precision::kBf16}, c.data(), c_stride, epilogue);
    EXPECT_TRUE(c.Matches(expected, 1e-5)) << s.m << " x " << s.k << " x " << s.n;
  }
};
INSTANTIATE_TEST_SUITE_P(Simd, SimdBf16, testing::Values(BestTarget()), TargetName);

TEST_P(SimdBf16, SumsTheProductsOfRoundedOperands) {
  for (int trial = 0; trial < 100; ++trial)
    Check({Between(0, 20), Between(0, 70), Between(0, 140)});
}

TEST_P(SimdBf16, BlocksPassesAndThreads) {
  for (const GemmShape& shape :
       {GemmShape{150, 33, 70}, {50, 512, 17}, {7, 513, 33}, {2, 1111, 300}}) {
    Check(shape);
  }
}

TEST_P(SimdBf16, TiesGoToEven) {
  const float ties[] = {1 + 0x1p-8F, 1 + 0x3p-8F};
  const float one = 1;
  const FencedFloats packed = Floats(PackedMatrixSize(1, 2));
  const FencedFloats c = Floats(2);
  PackBf16Matrix({ties, 2}, 1, 2, packed.data());
  Gemm({1, 1, 2}, {&one, 1}, {packed.data(), Precision::kBf16}, c.data(), 2);
  EXPECT_TRUE(c.Matches({1, 1 + 0x1p-6}, 0));
  PackBf16Matrix({&one, 1}, 1, 1, packed.data());
  Gemm({2, 1, 1}, {ties, 1}, {packed.data(), Precision::kBf16}, c.data(), 1);
  EXPECT_TRUE(c.Matches({1, 1 + 0x1p-6}, 0));
}

}  // namespace
}  // namespace lode::simd
