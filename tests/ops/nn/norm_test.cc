#include "tests/support/op_test.h"

namespace lode::test {
namespace {

TEST(LayerNorm, Values) {
  const auto norm = [] {
    return OpTest("layer_norm")
        .Input("X", Dense({2, 1, 2}, {0, 2, 1000, 1006}))
        .Attr("epsilon", 0.0f);
  };
  norm().ExpectOutputs({{"Y", Dense({2, 1, 2}, {-1, 1, -1, 1})},
                        {"Mean", Vector({1, 1003})},
                        {"Variance", Vector({1, 9})}});
  norm()
      .Weight("Scale", Vector({2, 3}))
      .Weight("Bias", Vector({1, 0}))
      .Expect(Dense({2, 1, 2}, {-1, 3, -1, 3}));
  norm().Weight("Bias", Vector({1})).ExpectError("Bias has shape [1]");
  norm().Attr("begin_norm_axis", 3).ExpectError("axis 3 is outside");
}

TEST(LayerNorm, RowsOfAnyLength) {
  for (const int64_t columns : {1, 33, 700}) {
    const Tensor y = OpTest("layer_norm").Input("X", Random({3, columns})).Run({"Y", "Mean"})[0];
    const Tensor mean = OpTest("layer_norm").Input("X", y).Run({"Mean"})[0];
    EXPECT_TRUE(Near(mean, Vector({0, 0, 0})));
  }
}

TEST(LayerNorm, TakesManyEmptyRows) {
  const Tensor x = Iota({int64_t{1} << 40, 0});
  OpTest("layer_norm").Input("X", x).Expect(x);
}

TEST(DataNorm, Values) {
  const auto norm = [] {
    return OpTest("data_norm")
        .Input("X", Dense({2, 2}, {3, 5, 0, 5}))
        .Weight("BatchSize", Vector({4, 4}))
        .Weight("BatchSum", Vector({4, 8}))
        .Weight("BatchSquareSum", Vector({1, 16}));
  };
  norm().Expect(Dense({2, 2}, {4, 1.5, -2, 1.5}));
  norm()
      .Attr("slot_dim", 2)
      .Attr("enable_scale_and_shift", true)
      .Weight("scale_w", Vector({1, 2}))
      .Weight("bias", Vector({1, 1}))
      .Expect(Dense({2, 2}, {5, 4, 0, 0}));
  norm().Attr("slot_dim", 3).ExpectError("must divide the 2 columns");
  norm().Attr("enable_scale_and_shift", true).ExpectError("needs the inputs scale_w and bias");
}

TEST(Cvm, Values) {
  const auto cvm = [](const Tensor& x) {
    return OpTest("cvm").Input("X", x).Input("CVM", Iota({1, 2}));
  };
  const Tensor x = Ragged({{0, 1}}, {1, 3}, {3, 1, 7});
  cvm(x).Expect(Ragged({{0, 1}}, {1, 3}, {1.3862944, -0.6931472, 7}));
  cvm(x).Attr("use_cvm", false).Expect(Ragged({{0, 1}}, {1, 1}, {7}));
  cvm(Iota({1, 1})).ExpectError("the shows and the clicks");
}

TEST(LayerNorm, WeightsOverManyRows) {
  const Tensor y = OpTest("layer_norm")
                       .Input("X", Random({5, 8, 21}))
                       .Weight("Scale", Random({21}, 1))
                       .Weight("Bias", Random({21}, 2))
                       .Attr("begin_norm_axis", 2)
                       .Run({"Y"})[0];
  EXPECT_EQ(y.shape(), Shape({5, 8, 21}));
}

}  // namespace
}  // namespace lode::test
