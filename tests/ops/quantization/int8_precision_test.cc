#include <gmock/gmock.h>

#include "executor/compare.h"
#include "executor/plan.h"
#include "executor/precision_cost.h"
#include "ops/ops.h"
#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/int8.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Int8Precision : public testing::Test {
 protected:
  // Pointwise convolutions with and without padding, a 3 x 3 one, and a wide and a narrow product.
  Int8Precision() {
    Var x = builder_.Input("x", {-1, 64, -1, -1}, DType::kFloat32);
    x = ops::Relu(ops::Conv2d(x, Weights("plain", {70, 64, 1, 1})));
    x = ops::Relu(ops::Conv2d(x, Weights("padded", {64, 70, 1, 1}), {.paddings = {1, 1}}));
    x = ops::Relu(ops::Conv2d(x, Weights("spatial", {4, 64, 3, 3})));
    x = ops::Gelu(ops::Matmul(x, Weights("wide", {64, 80})));
    program_ = Must(builder_.Build({ops::Matmul(x, Weights("narrow", {80, 9}))}));
  }
  ~Int8Precision() override { simd::CurrentTarget() = simd::BestTarget(); }
  void SetUp() override {
    if (!simd::HasInt8()) GTEST_SKIP() << "this CPU has no int8 kernels";
  }

  Var Weights(const std::string& name, const Shape& shape) {
    weights_[name] = Random(shape, static_cast<int>(weights_.size()), -0.2F, 0.2F);
    return builder_.Parameter(shape, DType::kFloat32, {.name = name});
  }

  Tensor Run(const CompileOptions& options) const {
    Scope scope(weights_);
    return Must(RunOnce(program_, scope, feeds_, options))[0];
  }

  PlanReport Report(const CompileOptions& options) const {
    return Must(Must(Plan::Compile(program_, options)).Report(feeds_));
  }

  CompileOptions int8_ = {.precision = Precision::kInt8};
  TensorMap feeds_ = {{"x", Random({2, 64, 3, 64})}};
  ProgramBuilder builder_;
  TensorMap weights_;
  Program program_;
};

TEST_F(Int8Precision, TakesTheLargeProductsAndStaysNearTheReference) {
  EXPECT_THAT(Report({}).reduced_weights, IsEmpty());
  EXPECT_THAT(Report(int8_).reduced_weights, ElementsAre("plain", "padded", "wide"));
  EXPECT_THAT(Cat(Report(int8_)), HasSubstr("in int8"));
  const double error = RelativeError(Run(int8_), Run({.optimize = false}));
  EXPECT_GT(error, 1e-3);
  EXPECT_LT(error, 0.04);
}

TEST_F(Int8Precision, AnExampleGivesWhatItDoesBesideAnyOther) {
  const Tensor before = Run(int8_);
  Tensor changed = Random({2, 64, 3, 64});
  for (int64_t i = changed.numel() / 2; i < changed.numel(); ++i)
    changed.mutable_values<float>()[i] *= 100;
  feeds_["x"] = changed;
  const Tensor after = Run(int8_);
  const auto* first = before.values<float>().data();
  EXPECT_TRUE(std::equal(first, first + before.numel() / 2, after.values<float>().data()));
  EXPECT_FALSE(Near(after, before));
}

TEST_F(Int8Precision, PatternsKeepLayersInFp32) {
  int8_.keep_fp32 = {"pad*", "gelu"};
  EXPECT_THAT(Report(int8_).reduced_weights, ElementsAre("plain"));
  int8_.keep_fp32 = {"*"};
  EXPECT_TRUE(Near(Run(int8_), Run({}), {0, 0}));
  int8_.keep_fp32 = {"wdie"};
  EXPECT_THAT(std::string(Plan::Compile(program_, int8_).status().message()), HasSubstr("'wdie'"));
}

TEST_F(Int8Precision, TheCostliestLayerComesFirst) {
  // One loud input, which the layer ignores, leaves the others few levels.
  for (int64_t out = 0; out < 70; ++out) weights_["plain"].mutable_values<float>()[out * 64] = 0;
  std::fill_n(feeds_["x"].mutable_values<float>().data(), 3 * 64, 300);
  const std::vector<LayerError> layers = Must(ErrorsByLayer(program_, weights_, feeds_, int8_));
  ASSERT_EQ(layers.size(), 3);
  EXPECT_EQ(layers[0].weight, "plain");
  EXPECT_GT(layers[0].error, 5 * layers[1].error);
  EXPECT_GT(layers[2].error, 0);
}

TEST_F(Int8Precision, AnotherProcessorWarnsAndKeepsFp32) {
  simd::CurrentTarget() = simd::Target::kBaseline;
  EXPECT_THAT(Report(int8_).warnings, ElementsAre(HasSubstr("runs in fp32")));
  EXPECT_TRUE(Near(Run(int8_), Run({}), {0, 0}));
}

}  // namespace
}  // namespace lode::test
