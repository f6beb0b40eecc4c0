#include <gmock/gmock.h>

#include <cmath>

#include "executor/compare.h"
#include "executor/plan.h"
#include "ops/ops.h"
#include "ops/simd/base/targets.h"
#include "ops/simd/matmul/bf16.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Bf16Precision : public testing::Test {
 protected:
  ~Bf16Precision() override { simd::CurrentTarget() = simd::BestTarget(); }

  Var Weights(const Shape& shape) {
    const Var weight = builder_.Parameter(shape, DType::kFloat32);
    weights_[weight.name()] = Random(shape, static_cast<int>(weights_.size()), -0.2F, 0.2F);
    return weight;
  }

  // A chain of a depthwise and a pointwise convolution, a dense one, one for Winograd's method, and
  // a wide and a narrow linear layer.
  Program Layers() {
    Var x = builder_.Input("x", {-1, 32, -1, -1}, DType::kFloat32);
    x = ops::Relu(ops::Conv2d(x, Weights({32, 1, 3, 3}), {.paddings = {1, 1}, .groups = 32}));
    x = ops::Relu(ops::Conv2d(x, Weights({48, 32, 1, 1})));
    x = ops::Relu(ops::Conv2d(x, Weights({32, 48, 3, 3}), {.paddings = {1, 1}}));
    x = ops::Relu(ops::Conv2d(x, Weights({24, 32, 2, 2})));
    x = ops::Relu(ops::Matmul(x, Weights({19, 40})));
    return Must(builder_.Build({ops::Matmul(x, Weights({40, 2}))}));
  }

  Tensor Run(const Program& program, const CompileOptions& options) const {
    Scope scope(weights_);
    return Must(RunOnce(program, scope, feeds_, options))[0];
  }

  PlanReport Report(const Program& program, const CompileOptions& options) const {
    return Must(Must(Plan::Compile(program, options)).Report(feeds_));
  }

  static std::vector<std::string> KernelsInBf16(const PlanReport& report) {
    std::vector<std::string> kernels;
    for (const StepReport& step : report.steps) {
      if (step.reason.ends_with("in bf16")) kernels.push_back(step.kernel);
    }
    return kernels;
  }

  const CompileOptions bf16_ = {.precision = Precision::kBf16};
  const TensorMap feeds_ = {{"x", Random({2, 32, 6, 20})}};
  ProgramBuilder builder_;
  TensorMap weights_;
};

TEST_F(Bf16Precision, TakesTheProductsThatGainAndStaysNearTheReference) {
  if (!simd::HasBf16()) GTEST_SKIP() << "this CPU has no bfloat16 products";
  const Program program = Layers();
  const PlanReport report = Report(program, bf16_);
  EXPECT_THAT(KernelsInBf16(report), ElementsAre("conv_chain", "packed_conv2d", "linear"));
  EXPECT_THAT(report.warnings, IsEmpty());
  const Tensor got = Run(program, bf16_);
  const Tensor expected = Run(program, {.optimize = false});
  // Three layers round two operands each by up to 2^-8, and their values are below about 1.
  EXPECT_TRUE(Near(got, expected, {6.0 / 256, 0}));
  EXPECT_FALSE(Near(got, expected, {1e-5, 0}));
}

TEST_F(Bf16Precision, IsOffByDefaultAndOnTheReferencePath) {
  const Program program = Layers();
  EXPECT_THAT(KernelsInBf16(Report(program, {})), IsEmpty());
  EXPECT_THAT(KernelsInBf16(Report(program, {.optimize = false, .precision = Precision::kBf16})),
              IsEmpty());
}

TEST_F(Bf16Precision, LeavesWeightsThatChange) {
  const Var x = builder_.Input("x", {-1, 32, -1, -1}, DType::kFloat32);
  const Var filter = builder_.Input("filter", {32, 32, 1, 1}, DType::kFloat32);
  const Var matrix = builder_.Input("matrix", {20, 32}, DType::kFloat32);
  const Var y = ops::Relu(ops::Matmul(ops::Conv2d(x, filter), matrix));
  EXPECT_THAT(KernelsInBf16(Report(Must(builder_.Build({y})), bf16_)), IsEmpty());
}

TEST_F(Bf16Precision, AnotherProcessorWarnsAndKeepsFp32) {
  simd::CurrentTarget() = simd::Target::kBaseline;
  const Program program = Layers();
  const PlanReport report = Report(program, bf16_);
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("runs in fp32")));
  EXPECT_THAT(KernelsInBf16(report), IsEmpty());
  EXPECT_TRUE(Near(Run(program, bf16_), Run(program, {}), {0, 0}));
}

TEST(Bf16Tolerance, ForgivesAnOutlierButNoNaN) {
  const Tensor expected = Random({400}, 1, 1, 2);
  Tensor got = Random({400}, 1, 1, 2);
  got.mutable_values<float>()[7] += 1;
  EXPECT_TRUE(Difference(got, expected));
  EXPECT_TRUE(Difference(got, expected, {.rms = 0.02}));
  EXPECT_FALSE(Difference(got, expected, {.rms = 0.05}));
  got.mutable_values<float>()[7] = NAN;
  EXPECT_TRUE(Difference(got, expected, {.rms = 0.05}));
}

}  // namespace
}  // namespace lode::test
