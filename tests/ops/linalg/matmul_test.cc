#include <array>

#include <cmath>

#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Product(const char* type, const Tensor& x, const Tensor& y, SourceLocation where = {}) {
  return OpTest(type, where).Input("X", x).Input("Y", y);
}

TEST(Matmul, Matrices) {
  Product("matmul_v2", Iota({2, 3}), Iota({3, 2})).Expect(Dense({2, 2}, {10, 13, 28, 40}));
  Product("matmul_v2", Iota({3, 2}), Iota({2, 3}))
      .Attr("trans_x", true)
      .Attr("trans_y", true)
      .Expect(Dense({2, 2}, {10, 28, 13, 40}));
  Product("matmul_v2", Dense<int64_t>({1, 2}, {1LL << 40, -1}), Dense<int64_t>({2, 1}, {2, 1}))
      .Expect(Dense<int64_t>({1, 1}, {(1LL << 41) - 1}));
}

TEST(Matmul, Vectors) {
  Product("matmul_v2", Iota({3}), Iota({3})).Expect(Dense({}, {5}));
  Product("matmul_v2", Iota({2, 3}), Iota({3})).Attr("trans_y", true).Expect(Vector({5, 14}));
  Product("matmul_v2", Iota({2}), Iota({2, 2, 2})).Expect(Dense({2, 2}, {2, 3, 6, 7}));
  OpTest("matmul_v2").Input("X", Iota({2})).Weight("Y", Iota({2, 2})).Expect(Vector({2, 3}));
}

TEST(Matmul, BroadcastsBatches) {
  Product("matmul_v2", Iota({2, 1, 1, 2}), Iota({3, 2, 1}))
      .Expect(Dense({2, 3, 1, 1}, {1, 3, 5, 3, 13, 23}));
}

TEST(Matmul, EmptySizes) {
  Product("matmul_v2", Iota({2, 0}), Iota({0, 1})).Expect(Dense({2, 1}, {0, 0}));
  Product("matmul_v2", Iota({0, 2, 3}), Iota({3, 4})).Expect(Iota({0, 2, 4}));
  OpTest("matmul_v2")
      .Input("X", Iota({2, 0}))
      .Weight("Y", Iota({0, 1}))
      .Expect(Dense({2, 1}, {0, 0}));
}

TEST(Matmul, AllPathsAgreeOnEveryTransposition) {
  for (const auto& [m, k, n] : {std::array{1, 9, 17}, {7, 1, 33}, {5, 20, 1}, {9, 21, 18}}) {
    for (const int flags : {0, 1, 2, 3}) {
      const bool trans_x = (flags & 1) != 0;
      const bool trans_y = (flags & 2) != 0;
      const Tensor x = Random(trans_x ? Shape{2, 3, k, m} : Shape{2, 3, m, k});
      const Shape matrix = trans_y ? Shape{n, k} : Shape{k, n};
      const auto product = [&] {
        return OpTest("matmul_v2").Input("X", x).Attr("trans_x", trans_x).Attr("trans_y", trans_y);
      };
      const Tensor shared = product().Weight("Y", Random(matrix, 1)).Run({"Out"})[0];
      EXPECT_EQ(shared.shape(), Shape({2, 3, m, n}));
      product().Input("Y", Random(Shape{1, 1}.Append(matrix.dims()), 1)).Expect(shared);
      product().Input("Y", Random(Shape{2, 1}.Append(matrix.dims()), 1)).Run({"Out"});
    }
  }
}

TEST(Matmul, RefusesWhatDoesNotFit) {
  Product("matmul_v2", Iota({2, 3}), Iota({2, 3})).ExpectError("has 3 columns");
  OpTest("matmul_v2").Input("X", Iota({2, 3})).Weight("Y", Iota({2, 3})).ExpectError("has 2 rows");
  Product("matmul_v2", Iota({2, 1, 1}), Iota({3, 1, 1})).ExpectError("batch sizes 2 and 3");
  Product("matmul_v2", Iota({}), Iota({1})).ExpectError("neither may be 0-d");
}

TEST(MatmulAliases, Matmul) {
  Product("matmul", Iota({1, 3}), Iota({2, 3}))
      .Attr("transpose_Y", true)
      .Attr("alpha", 0.5f)
      .Expect(Dense({1, 2}, {2.5, 7}));
  Product("matmul", Iota({1}), Iota({1})).Attr("head_number", 2).ExpectError("head_number");
}

TEST(MatmulAliases, Bmm) {
  Product("bmm", Iota({2, 1, 2}), Iota({2, 2, 1})).Expect(Dense({2, 1, 1}, {1, 13}));
  Product("bmm", Iota({1, 2}), Iota({2, 2, 1})).ExpectError("must have rank 3");
}

TEST(MatmulAliases, Mul) {
  Product("mul", WithLoD(Iota({2, 1, 2}), {{0, 0, 2}}), Iota({2, 2}))
      .Expect(Ragged({{0, 0, 2}}, {2, 2}, {2, 3, 6, 11}));
  Product("mul", Iota({2, 1, 2}), Iota({1, 2, 1, 2}))
      .Attr("x_num_col_dims", 2)
      .Attr("y_num_col_dims", 2)
      .Expect(Dense({2, 1, 1, 2}, {2, 3, 6, 11}));
  Product("mul", Iota({2, 2}), Iota({2, 2}))
      .Attr("x_num_col_dims", 2)
      .ExpectError("x_num_col_dims");
}

TEST(MatmulAliases, Fc) {
  OpTest("fc")
      .Input("Input", Iota({2, 2}))
      .Weight("W", Iota({2, 2}))
      .Weight("Bias", Vector({-4, 1}))
      .Attr("activation_type", "relu")
      .Expect(Dense({2, 2}, {0, 4, 2, 12}));
}

TEST(Matmul, AZeroInputDoesNotHideAnInfiniteWeight) {
  Tensor weights = Random({100, 200});
  weights.mutable_values<float>()[0] = kInf;
  const Tensor product = OpTest("matmul_v2")
                             .Input("X", Dense({1, 100}, std::vector<float>(100)))
                             .Weight("Y", weights)
                             .Run({"Out"})[0];
  EXPECT_TRUE(std::isnan(product.values<float>()[0]));
}

}  // namespace
}  // namespace lode::test
