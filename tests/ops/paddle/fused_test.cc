#include "tests/support/op_test.h"

namespace lode::test {
namespace {

OpTest Doubling(const char* type) {
  return OpTest(type)
      .Input("Input", Dense({1, 1, 1, 2}, {-2, 3}))
      .Weight("Filter", Dense({1, 1, 1, 1}, {2}))
      .Weight("Bias", Vector({1}));
}

OpTest IdentityFc(const Tensor& x) {
  return OpTest("fc").Input("Input", x).Weight("W", Dense({2, 2}, {1, 0, 0, 1}));
}

TEST(FusedOps, ConvolutionsAddTheResidualBeforeTheActivation) {
  for (const char* type : {"conv2d", "depthwise_conv2d", "fused_conv2d"}) {
    Doubling(type)
        .Attr("fuse_activation", "relu")
        .ExpectOutputs({{"Output", Dense({1, 1, 1, 2}, {0, 7})}});
  }
  Doubling("fused_conv2d")
      .Input("ResidualData", Dense({1, 1, 1, 2}, {4, -9}))
      .Attr("fuse_residual_connection", true)
      .Attr("fuse_activation", "relu")
      .ExpectOutputs({{"Output", Dense({1, 1, 1, 2}, {1, 0})}});
  Doubling("conv2d_transpose").Attr("fuse_activation", "abs").Expect(Dense({1, 1, 1, 2}, {3, 7}));
  Doubling("conv2d").Attr("fuse_residual_connection", true).ExpectError("ResidualData");
  OpTest("fused_conv3d")
      .Input("Input", Dense({1, 1, 1, 1, 2}, {-2, 3}))
      .Weight("Filter", Dense({2, 1, 1, 1, 1}, {2, 1}))
      .Weight("Bias", Vector({1, 4}))
      .Attr("fuse_activation", "relu")
      .ExpectOutputs({{"Output", Dense({1, 2, 1, 1, 2}, {0, 7, 2, 7})}});
}

TEST(FusedOps, ActivationsTakeOneDnnsParameters) {
  const auto expect = [](const char* name, float alpha, float beta, float low, float high) {
    SCOPED_TRACE(name);
    IdentityFc(Dense({1, 2}, {-1, 8}))
        .Attr("fuse_activation", name)
        .Attr("fuse_alpha", alpha)
        .Attr("fuse_beta", beta)
        .Expect(Dense({1, 2}, {low, high}));
  };
  expect("tanh", 0, 0, -0.7615942, 0.9999998);
  expect("leaky_relu", 0.25, 0, -0.25, 8);
  expect("relu6", 0, 6, 0, 6);
  expect("relu6", 5, 0, 0, 5);
  expect("clip", -0.5, 2, -0.5, 2);
  expect("hard_sigmoid", 0.25, 0.5, 0.25, 1);
  expect("hard_swish", 0.25, 0.75, -0.5, 8);
  expect("hard_swish", 0, 0, -0.3333333, 8);
  expect("swish", 2, 0, -0.1192029, 7.9999991);
  expect("gelu_erf", 0, 0, -0.1586553, 8);
  expect("gelu_tanh", 0, 0, -0.1588080, 8);
  IdentityFc(Iota({1, 2}))
      .Attr("fuse_activation", "wave")
      .ExpectError("'fuse_activation' is 'wave'");
}

TEST(FusedOps, TheScaleAndTheNewShapeComeLast) {
  IdentityFc(Dense({1, 2}, {-1, 3}))
      .Attr("activation_type", "relu")
      .Attr("fused_output_scale", -2.0F)
      .Ints("fused_reshape2_shape", {-1, 1})
      .Expect(Dense({2, 1}, {0, -6}));
  OpTest("fused_elementwise_sub")
      .Input("X", Vector({1, 5}))
      .Input("Y", Vector({3}))
      .Attr("fuse_activation", "abs")
      .Attr("fused_output_scale", -2.0F)
      .Ints("fused_unsqueeze2_axes", {0})
      .Expect(Dense({1, 2}, {-4, -4}));
  OpTest("fused_softplus")
      .Input("X", Vector({0}))
      .Attr("beta", 2.0F)
      .Attr("fuse_activation", "sqrt")
      .Expect(Vector({0.588705}));
  OpTest("fused_transpose")
      .Input("X", Iota({2, 1, 3}))
      .Ints("fused_squeeze2_axes", {1})
      .Ints("axis", {1, 0})
      .Ints("fused_reshape2_shape", {6})
      .Expect(Vector({0, 3, 1, 4, 2, 5}));
}

TEST(FusedOps, MatmulRearrangesItsOperandsAndItsResult) {
  for (const auto& [type, alpha] :
       {std::pair("fused_matmul", "matmul_alpha"), {"matmul", "alpha"}}) {
    OpTest(type)
        .Input("X", Vector({1, 2, 3, 4}))
        .Input("Y", Dense({2, 2}, {1, 0, 0, -1}))
        .Input("ResidualData", Vector({1, 0}))
        .Ints("fused_reshape_X", {2, 2})
        .Ints("fused_transpose_X", {1, 0})
        .Attr(alpha, 2.0F)
        .Attr("fuse_activation", "abs")
        .Ints("fused_transpose_Out", {1, 0})
        .Ints("fused_reshape_Out", {4})
        .Expect(Vector({3, 5, 6, 8}));
  }
}

TEST(FusedOps, BatchNormWithRelu) {
  OpTest("batch_norm")
      .Input("X", Dense({2, 1}, {-1, 5}))
      .Weight("Mean", Vector({1}))
      .Weight("Variance", Vector({4}))
      .Attr("fuse_with_relu", true)
      .Expect(Dense({2, 1}, {0, 2}));
}

TEST(FusedOps, WholeLayers) {
  OpTest("fusion_repeated_fc_relu")
      .Input("X", Dense({1, 2}, {1, 2}))
      .Weight("W", Dense({2, 2}, {1, -1, 1, -1}))
      .Weight("W", Dense({2, 2}, {2, -1, 5, 5}))
      .Weight("Bias", Vector({1, 1}))
      .Weight("Bias", Vector({1, 1}))
      .Expect(Dense({1, 2}, {9, 0}));
  OpTest("fusion_squared_mat_sub")
      .Input("X", Dense({1, 2}, {1, 2}))
      .Input("Y", Dense({2, 1}, {3, 4}))
      .Attr("scalar", 0.5F)
      .Expect(Dense({1, 1}, {24}));
  // Each of two steps has a query, a key and a value.
  OpTest("self_dp_attention")
      .Input("X", Dense({1, 2, 3, 1, 1}, {0, 0, 10, 1, 2, 20}))
      .Attr("alpha", 0.5F)
      .Expect(Dense({1, 2, 1, 1}, {15, 17.310586}));
  OpTest("fusion_seqpool_cvm_concat")
      .Input("X", Ragged({{0, 2}}, {2, 3}, {0, 1, 2, 1, 2, 3}))
      .Input("CVM", Dense({1, 2}, {0, 0}))
      .Expect(Dense({1, 3}, {0.6931472, 0.6931472, 5}));
  OpTest("fusion_seqexpand_concat_fc")
      .Input("X", Ragged({{0, 2, 3}}, {3, 1}, {1, 2, 3}))
      .Input("X", Dense({2, 1}, {1, -1}))
      .Weight("FCWeight", Dense({2, 1}, {1, 10}))
      .Attr("fc_activation", "relu")
      .Expect(Ragged({{0, 2, 3}}, {3, 1}, {11, 12, 0}));
}

}  // namespace
}  // namespace lode::test
