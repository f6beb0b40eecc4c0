// Every step here is a power of two. The reference path's sums are then exact and full of ties, so
// the optimised path must give the very same levels.
#include <gmock/gmock.h>

#include <cmath>

#include "executor/compare.h"
#include "executor/plan.h"
#include "ops/quantization/gradients.h"
#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/int8.h"
#include "tests/ops/vision/network.h"

namespace lode::test {
namespace {

using Kernels = std::vector<std::string>;

class QuantizedLayers : public testing::TestWithParam<bool>, public Network {
 protected:
  void SetUp() override {
    if (!simd::HasInt8()) GTEST_SKIP() << "this CPU runs quantised layers in floats";
    simd::VnniAllowed() = false;  // It changes which layers gain.
  }
  ~QuantizedLayers() override { simd::VnniAllowed() = true; }

  Var Step(float step) { return Weight(Vector({127 * step})); }
  Var Levels(Var x, float step) {
    return ops::ToLevels(x, Step(step), {.ties_to_even = GetParam()});
  }
  Var Rounded(Var x, float step) { return ops::FromLevels(Levels(x, step), Step(step)); }

  Tensor Whole(const Shape& shape, float most = 127) {
    Tensor values = Random(shape, ++seed_, -most, most);
    for (float& value : values.mutable_values<float>()) value = std::round(value);
    return values;
  }

  Var Scaled(const Tensor& levels, int axis) {
    std::vector<float> scales(levels.shape()[axis]);
    for (size_t i = 0; i < scales.size(); ++i)
      scales[i] = 127.0F / static_cast<float>(512 << i % 2);
    return ops::FromLevels(Weight(levels), Weight(Vector(scales)), {.axis = axis});
  }

  Var Layer(Var x, int64_t inputs, int64_t outputs, int64_t size = 1,
            const ops::Conv2dOptions& options = {}) {
    const Tensor levels =
        Converted(Whole({outputs, inputs / options.groups, size, size}), DType::kInt8);
    return ops::Conv2d(x, Scaled(levels, 0), options) + Weight(Whole({outputs, 1, 1}, 1));
  }

  Var Start(const Shape& shape) { return Rounded(ops::Relu(Image(shape)), 0x1p-6F); }

  int seed_ = 0;
};
INSTANTIATE_TEST_SUITE_P(TiesToEven, QuantizedLayers, testing::Bool());

TEST_P(QuantizedLayers, AResidualBlockStaysInBytes) {
  const Var x = Rounded(ops::Relu(ops::Pool2d(Image({2, 64, 6, 10}), {.ksize = {2, 2}})), 0x1p-6F);
  Var y =
      Rounded(ops::Relu(Layer(x, 64, 67, 3, {.paddings = {1, 2}, .dilations = {1, 2}})), 0x1p-5F);
  y = Rounded(Rounded(Layer(y, 67, 64), 0x1p-5F) + Rounded(x, 0x1p-5F), 0x1p-4F);
  ExpectKernels({Layer(ops::Relu(y), 64, 64)},
                Region({"pool2d", "encode_levels", "integer_product", "encode_levels",
                        "integer_product", "integer_product"}));
}

TEST_P(QuantizedLayers, StridesDilationsAndPaddingOfSignedInputs) {
  const Var x = Rounded(Image({1, 64, 7, 6}), 0x1p-7F);
  ExpectKernels(
      {Layer(x, 64, 230, 3, {.strides = {2, 1}, .paddings = {3, 0, 1, 2}, .dilations = {1, 2}})},
      Region({"encode_levels", "integer_product"}));
}

TEST_P(QuantizedLayers, ALayerMayAddItsOwnInput) {
  const Var x = Start({1, 64, 3, 3});
  ExpectKernels({Rounded(Layer(x, 64, 64) + x, 0x1p-5F)},
                Region({"encode_levels", "integer_product"}));
}

TEST_P(QuantizedLayers, AResidualMayTurnOutToBroadcast) {
  const Var other = Rounded(Image({1, 64, 1, 3}), 0x1p-3F);
  const Var sum = Rounded(Layer(Start({2, 64, 3, 3}), 64, 64), 0x1p-5F) + other;
  const Var narrow = Layer(Start({2, 8, 3, 3}), 8, 64) + other;
  ExpectSameResults({Layer(Rounded(ops::Relu(sum), 0x1p-4F), 64, 64), Rounded(narrow, 0x1p-4F)});
}

TEST_P(QuantizedLayers, SmallAndDepthwiseLayersRoundInFloats) {
  Var x = Rounded(ops::Relu(Layer(Start({1, 8, 9, 9}), 8, 20)), 0x1p-6F);
  x = Rounded(Layer(x, 20, 20, 3, {.paddings = {1, 1}, .groups = 20}), 0x1p-6F);
  ExpectKernels({Rounded(Layer(x, 20, 16), 0x1p-5F)}, Region({"round_to_grid", "conv_chain"}));
}

TEST_P(QuantizedLayers, TheOldSpellingOfLinearLayersKeepsItsLoD) {
  Var x = ops::Relu(Feed(RandomSequences({3, 0, 80}, {70})));
  x = ops::Matmul(Levels(x, 0x1p-6F), Weight(Whole({70, 65})));
  x = ops::Relu(Rounded(ops::FromLevels(x, Step(0x1p-14F)), 0x1p-6F) + Weight(Whole({65}, 1)));
  x = ops::Matmul(Rounded(x, 0x1p-5F), Scaled(Whole({64, 65}), 0), {.trans_y = true});
  ExpectKernels({x}, {"encode_levels", "integer_product", "integer_product"});
}

TEST_P(QuantizedLayers, AnActivationThatDipsBelowZeroKeepsItsLevels) {
  const Var x =
      Rounded(ops::HardSwish(Feed(Dense({1, 128, 1, 1}, std::vector<float>(128, -1.5F)))), 0x1p-6F);
  ExpectKernels({Layer(x, 128, 128)},
                {"hard_swish", "transpose2", "encode_levels", "integer_product", "transpose2"});
}

TEST_P(QuantizedLayers, RoundingGoesBeforeAnUpsampling) {
  const Var joined = ops::Concat(
      {Upsample(Image({1, 32, 2, 2}), 4), Upsample(Image({1, 32, 4, 4}), 2)}, {.axis = 1});
  ExpectSameResults({Layer(Rounded(joined, 0x1p-5F), 64, 8, 3, {.paddings = {1, 1}})});
}

TEST_P(QuantizedLayers, WeightsThatAreNoBytesStayFloats) {
  const Var x = Rounded(ops::Relu(Feed(Random({3, 64}))), 0x1p-6F);
  ExpectSameResults({ops::Matmul(x, Scaled(Random({64, 70}, 1, -9, 9), 1)),
                     Rounded(ops::Matmul(x, Scaled(Whole({64, 70}, 300), 1)), 0x1p-4F)});
}

TEST_P(QuantizedLayers, FractionsAreRoundedOnlyBeforeAGrid) {
  const Var x = Rounded(ops::Relu(Feed(Random({30, 64}))), 0x1p-6F);
  ExpectSameResults({Rounded(ops::Matmul(x, Scaled(Random({64, 70}, 1, -99, 99), 1)), 0x1p-6F)},
                    {0x1p-6, 0});
}

TEST_P(QuantizedLayers, AScaleForEachInputIsNoColumnScale) {
  const Var x = Rounded(ops::Relu(Feed(Random({3, 64}))), 0x1p-6F);
  ExpectKernels({ops::Matmul(x, Scaled(Whole({64, 64}), 0))}, {"round_to_grid", "linear"});
}

TEST_P(QuantizedLayers, ANaNIsRefusedAndNotHidden) {
  ProgramBuilder own;
  const Var x = own.Input("x", {-1, 64}, DType::kFloat32);
  const Var scale = own.Parameter({1}, DType::kFloat32);
  const Var levels = own.Parameter({64, 64}, DType::kFloat32);
  const Program program = Must(
      own.Build({ops::Matmul(ops::ToLevels(ops::Relu(x), scale), ops::FromLevels(levels, scale))}));
  Scope scope(TensorMap{{scale.name(), Vector({1})}, {levels.name(), Whole({64, 64})}});
  Tensor feed = Random({2, 64});
  feed.mutable_values<float>()[70] = kNaN;
  EXPECT_THAT(std::string(RunOnce(program, scope, {{"x", feed}}).status().message()),
              testing::HasSubstr("met a NaN"));
  const Tensor spread =
      Must(RunOnce(program, scope, {{"x", feed}}, {.skip_passes = {"multiply_integers"}}))[0];
  EXPECT_TRUE(std::isfinite(spread.values<float>()[0]) && std::isnan(spread.values<float>()[64]));
}

}  // namespace
}  // namespace lode::test
