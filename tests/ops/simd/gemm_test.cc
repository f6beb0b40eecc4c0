#include "ops/simd/matmul/gemm.h"

#include <cmath>

#include <algorithm>
#include "ops/simd/arrays/transpose.h"
#include "ops/simd/matmul/tiles.h"
#include "tests/ops/simd/kernel_testing.h"

namespace lode::simd {
namespace {

// The floats from the first element of a matrix to its last.
int64_t Extent(const MatrixView& view, int64_t rows, int64_t columns) {
  if (rows == 0 || columns == 0) return 0;
  return (rows - 1) * view.row_stride + (columns - 1) * view.column_stride + 1;
}

class SimdGemm : public KernelTest {
 protected:
  MatrixView RandomStrides(int64_t rows, int64_t columns) {
    const int64_t gap = Between(0, 1) * 3;
    switch (Between(0, 4)) {
      case 0:
        return {nullptr, 1, rows + gap};
      case 1:
        return {nullptr, 2 * columns + gap, 2};
      default:
        return {nullptr, columns + gap, 1};
    }
  }

  // Checks both forms, with random strides and epilogue. `poison` goes in the last element of A.
  void Check(const GemmShape& s, float poison = 0, double share_of_zeros = 0) {
    SCOPED_TRACE(testing::Message() << s.m << " x " << s.k << " x " << s.n);
    MatrixView a = RandomStrides(s.m, s.k);
    MatrixView b = RandomStrides(s.k, s.n);
    const int64_t c_stride = s.n + Between(0, 2);
    const FencedFloats a_values = Floats(Extent(a, s.m, s.k));
    const FencedFloats b_values = Floats(Extent(b, s.k, s.n), 2 / std::sqrt(1.0F + s.k));
    for (int64_t i = 0; i < Extent(a, s.m, s.k); ++i) {
      if (std::abs(a_values[i]) <= share_of_zeros) a_values[i] = 0;
    }
    if (poison != 0) a_values[Extent(a, s.m, s.k) - 1] = poison;
    a.data = a_values.data();
    b.data = b_values.data();
    const FencedFloats bias = Floats(s.n);
    const FencedFloats residual = Floats(Extent({nullptr, c_stride}, s.m, s.n));
    const FencedFloats packed = Floats(PackedMatrixSize(s.k, s.n));
    PackMatrix(b, s.k, s.n, packed.data());
    for (const bool use_packed : {true, false}) {
      const Epilogue epilogue = RandomEpilogue(bias, residual);
      const FencedFloats c = Floats(Extent({nullptr, c_stride}, s.m, s.n));
      std::vector<double> expected = c.Doubles();
      for (int64_t i = 0; i < s.m; ++i) {
        for (int64_t j = 0; j < s.n; ++j) {
          double sum = 0;
          for (int64_t k = 0; k < s.k; ++k) {
            sum += double{a.data[i * a.row_stride + k * a.column_stride]} *
                   b.data[k * b.row_stride + j * b.column_stride];
          }
          PlainStore(epilogue, sum, j, i * c_stride + j, expected);
        }
      }
      use_packed
          ? Gemm(s, a, {.panels = packed.data(), .finite = true}, c.data(), c_stride, epilogue)
          : GemmUnpacked(s, a, b, c.data(), c_stride, epilogue);
      EXPECT_TRUE(c.Matches(expected, 1e-5)) << (use_packed ? "packed" : "unpacked");
    }
  }

  // Checks a large product in each layout. `poison` goes in the last element of B.
  void CheckLarge(const GemmShape& s, double zeros_in_a, double zeros_in_b, float poison = 0) {
    SCOPED_TRACE(testing::Message() << s.m << " x " << s.k << " x " << s.n);
    const FencedFloats a = Floats(s.m * s.k);
    const FencedFloats b = Floats(s.k * s.n);
    for (int64_t i = 0; i < s.m * s.k; ++i) a[i] = std::abs(a[i]) <= zeros_in_a ? 0 : a[i];
    for (int64_t i = 0; i < s.k * s.n; ++i) b[i] = std::abs(b[i]) <= zeros_in_b ? 0 : b[i] / 8;
    if (poison != 0) b[s.k * s.n - 1] = poison;
    std::vector<double> sums(s.m * s.n);
    for (int64_t i = 0; i < s.m * s.k; ++i) {
      double* to = &sums[i / s.k * s.n];
      const float* from = &b[i % s.k * s.n];
      for (int64_t j = 0; j < s.n; ++j) to[j] += double{a[i]} * from[j];
    }
    const FencedFloats a_by_columns = Floats(s.m * s.k);
    const FencedFloats b_by_columns = Floats(s.k * s.n);
    Transpose(a.data(), s.m, s.k, s.k, a_by_columns.data(), s.m);
    Transpose(b.data(), s.k, s.n, s.n, b_by_columns.data(), s.k);
    const FencedFloats bias = Floats(s.n);
    const FencedFloats residual = Floats(s.m * s.n);
    const auto expect = [&](const auto& multiply) {
      const Epilogue epilogue = zeros_in_b > 0 ? Epilogue{} : RandomEpilogue(bias, residual);
      const FencedFloats c = Floats(s.m * s.n);
      std::vector<double> expected = c.Doubles();
      for (int64_t i = 0; i < s.m * s.n; ++i) PlainStore(epilogue, sums[i], i % s.n, i, expected);
      multiply(c.data(), epilogue);
      EXPECT_TRUE(c.Matches(expected, 1e-5));
    };
    const FencedFloats packed = Floats(PackedMatrixSize(s.k, s.n));
    PackMatrix({b.data(), s.n}, s.k, s.n, packed.data());
    expect([&](float* c, const Epilogue& epilogue) {
      Gemm(s, {a.data(), s.k}, {.panels = packed.data(), .finite = poison == 0}, c, s.n, epilogue);
    });
    for (const MatrixView left : {MatrixView{a.data(), s.k}, {a_by_columns.data(), 1, s.m}}) {
      for (const MatrixView right : {MatrixView{b.data(), s.n}, {b_by_columns.data(), 1, s.k}}) {
        expect([&](float* c, const Epilogue& epilogue) {
          GemmUnpacked(s, left, right, c, s.n, epilogue);
        });
      }
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Simd, SimdGemm, testing::ValuesIn(Targets()), TargetName);

TEST_P(SimdGemm, OneRowWithZeros) {
  for (const double share_of_zeros : {0.0, 0.5, 1.0}) {
    for (const int64_t k : {70, 512, 1100}) Check({1, k, 131}, 0, share_of_zeros);
  }
  Check({1, 70, 131}, NAN, 1);
}

TEST_P(SimdGemm, EveryTileEdge) {
  for (int64_t m = 0; m <= 17; ++m) {
    for (int64_t vectors = 0; vectors <= 9; ++vectors) {
      for (const int64_t extra : {-1, 0, 1}) {
        Check({m, Between(0, 9), std::max<int64_t>(vectors * Lanes() + extra, 0)});
      }
    }
  }
}

TEST_P(SimdGemm, EveryBlockEdge) {
  for (const int64_t k : {191, 192, 193, 511, 512, 513, 1100}) {
    for (const int64_t m : {1, 9}) Check({m, k, Between(40, 140)});
  }
  for (const int64_t m : {47, 48, 49, 71, 72, 73, 145}) Check({m, 5, Between(1, 70)});
  Check({150, 600, 35});
}

TEST_P(SimdGemm, LargeProductsWithAndWithoutZeros) {
  for (const int threads : {1, 3}) {
    const ScopedThreads scoped(threads);
    for (const GemmShape& shape : {GemmShape{531, 67, 129}, {65, 131, 530}, {101, 577, 83}}) {
      CheckLarge(shape, 0, 0);
      CheckLarge(shape, 0.6, 0);
      CheckLarge(shape, 0, 0.6);
      CheckLarge(shape, 0.5, 0.97);
    }
  }
  CheckLarge({200, 128, 177}, 1, 0);
}

TEST_P(SimdGemm, ZerosDoNotHideANan) { CheckLarge({200, 129, 177}, 0.6, 0, NAN); }

// Some rows differ from their run in only their last element, and the output has gaps.
TEST_P(SimdGemm, RunsOfEqualRows) {
  for (int trial = 0; trial < 60; ++trial) {
    const GemmShape s = {Between(1, 90), 50, 45};
    const int64_t stride = s.n + 2;
    const FencedFloats a = Floats(s.m * s.k);
    for (int64_t i = 1; i < s.m; ++i) {
      const int64_t chance = Between(0, 19);
      if (chance > 0) std::copy_n(&a[(i - 1) * s.k], s.k - (chance == 1), &a[i * s.k]);
    }
    const FencedFloats b = Floats(s.k * s.n, 0.2F);
    const FencedFloats packed = Floats(PackedMatrixSize(s.k, s.n));
    PackMatrix({b.data(), s.n}, s.k, s.n, packed.data());
    const FencedFloats bias = Floats(s.n);
    const FencedFloats residual = Floats(s.m * stride);
    const FencedFloats c = Floats(s.m * stride);
    const Epilogue epilogue = RandomEpilogue(bias, residual);
    std::vector<double> expected = c.Doubles();
    for (int64_t i = 0; i < s.m; ++i) {
      for (int64_t j = 0; j < s.n; ++j) {
        double sum = 0;
        for (int64_t k = 0; k < s.k; ++k) sum += double{a[i * s.k + k]} * b[k * s.n + j];
        PlainStore(epilogue, sum, j, i * stride + j, expected);
      }
    }
    Gemm(s, {a.data(), s.k}, {.panels = packed.data()}, c.data(), stride, epilogue);
    EXPECT_TRUE(c.Matches(expected, 1e-5)) << "trial " << trial;
  }
}

TEST_P(SimdGemm, OneColumn) {
  for (int trial = 0; trial < 40; ++trial) Check({Between(1, 70), Between(0, 30), 1});
}

TEST_P(SimdGemm, SharedByThreads) {
  Check({401, 40, 50});
  Check({1, 300, 701});
  Check({30, 64, 450});
}

TEST_P(SimdGemm, NanAndInfinityReachOnlyTheirRow) {
  for (int trial = 0; trial < 20; ++trial) {
    for (const float poison : {NAN, INFINITY}) Check({Between(1, 14), 3, Between(1, 70)}, poison);
  }
}

TEST_P(SimdGemm, Transposes) {
  for (const int64_t rows : {0, 1, 3, 4, 5, 33, 400}) {
    for (const int64_t columns : {0, 1, 3, 4, 19, 390}) {
      const int64_t in_stride = columns + Between(0, 1);
      for (const int64_t out_stride : {rows, rows + 1}) {
        const FencedFloats in = Floats(Extent({nullptr, in_stride}, rows, columns));
        const FencedFloats out = Floats(Extent({nullptr, out_stride}, columns, rows));
        std::vector<double> expected = out.Doubles();
        for (int64_t r = 0; r < rows; ++r) {
          for (int64_t c = 0; c < columns; ++c)
            expected[c * out_stride + r] = in[r * in_stride + c];
        }
        Transpose(in.data(), rows, columns, in_stride, out.data(), out_stride);
        EXPECT_TRUE(out.Matches(expected, 0)) << rows << " x " << columns;
      }
    }
  }
}

}  // namespace
}  // namespace lode::simd
