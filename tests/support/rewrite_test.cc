#include "tests/support/rewrite_test.h"

#include <cstdlib>

#include <gmock/gmock.h>
#include "executor/plan.h"
#include "tests/support/fuzz_case.h"
#include "tests/support/programs.h"

namespace lode::test {

Var RewriteTest::Feed(const Tensor& tensor, int known_axes) {
  Shape shape = tensor.shape();
  for (int axis = 0; axis < shape.rank() - known_axes; ++axis) shape[axis] = kUnknown;
  const std::string name = Cat("feed", feeds_.size());
  feeds_[name] = tensor;
  return builder_.Input(name, shape, tensor.dtype(), tensor.lod().levels());
}

Var RewriteTest::Weight(const Tensor& tensor) {
  const Var weight =
      builder_.Parameter(tensor.shape(), tensor.dtype(), {.initializer = Initializer::Constant(0)});
  weights_[weight.name()] = tensor;
  return weight;
}

void RewriteTest::ExpectSameResults(const std::vector<Var>& fetches, Tolerance tolerance) const {
  const Program program = Must(builder_.Build(fetches));
  TensorMap inputs = feeds_;
  inputs.insert(weights_.begin(), weights_.end());
  KeepAsSeed(program, inputs);
  Scope scope(weights_);
  const std::vector<Tensor> expected = Must(RunOnce(program, scope, feeds_, {.optimize = false}));
  std::vector<Place> places = {CPUPlace()};
  if (std::getenv("LODE_CUDA_PLUGIN") != nullptr) places.push_back(CUDAPlace(0));
  for (const Place& place : places) {
    const std::vector<Tensor> got = Must(RunOnce(program, scope, feeds_, {.place = place}));
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_TRUE(Near(got[i], expected[i], tolerance)) << "fetch " << i << " on " << place;
    }
  }
}

void RewriteTest::ExpectKernels(const std::vector<Var>& fetches,
                                const std::vector<std::string>& kernels,
                                SourceLocation where) const {
  const testing::ScopedTrace trace(where.file, where.line, "rewritten program");
  ExpectSameResults(fetches);
  const Program program = Must(builder_.Build(fetches));
  const PlanReport report = Must(Must(Plan::Compile(program)).Report(feeds_));
  std::vector<std::string> launched;
  for (const StepReport& step : report.steps) {
    if (step.kind == StepReport::Kind::kLaunch && !step.view) launched.push_back(step.kernel);
  }
  EXPECT_EQ(launched, kernels);

  Scope scope(weights_);
  const std::vector<Tensor> expected = Must(RunOnce(program, scope, feeds_, {.optimize = false}));
  for (const std::string& pass : report.passes) {
    const Plan plan = Must(Plan::Compile(program, {.skip_passes = {pass}}));
    EXPECT_THAT(Must(plan.Report(feeds_)).passes, testing::Not(testing::Contains(pass)));
    EXPECT_TRUE(AllNear(Must(plan.Run(scope, feeds_)), expected)) << "without " << pass;
  }
}

}  // namespace lode::test
