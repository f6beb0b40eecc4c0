// Placement by costs and sizes.
#include <gmock/gmock.h>

#include "framework/base/status.h"
#include "ops/layers/layers.h"
#include "ops/optimizer/optimizer.h"
#include "tests/support/loops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kMegabyte = 1'000'000;

CompileOptions Within(int64_t bytes) {
  return {.place = CUDAPlace(0), .assume_gpus = 1, .gpu_memory = bytes};
}

// "wide" and "long" take 40 MB each, but a row of "wide" is ten times the bytes. "tiny" takes 4 kB.
Program ClickModel(bool sparse, const char* guard_of_long = "") {
  ProgramBuilder b;
  const auto pooled = [&](const char* name, int64_t rows, int64_t width) {
    const DeviceGuard guard(b, name == std::string("long") ? guard_of_long : "");
    const Var ids = b.Input(Cat(name, "_ids"), {-1}, DType::kInt64, 1);
    return ops::SequencePool(ops::LookupTable(b.Parameter({rows, width}, DType::kFloat32, {name}),
                                              ids, {.is_sparse = sparse}));
  };
  const Var features = ops::Concat(
      {pooled("wide", 100'000, 100), pooled("long", 1'000'000, 10), pooled("tiny", 100, 10)},
      {.axis = 1});
  const Var loss = ops::Mean(nn::Linear(features, 8));
  optimizer::Minimize(loss, {.rule = optimizer::Adagrad()});
  return Must(b.Build({loss}));
}

std::vector<std::string> TablesOnHost(const PlanReport& report) {
  std::vector<std::string> names;
  for (const char* name : {"wide", "long", "tiny"}) {
    const auto on_gpu = [&](const VariableReport& v) {
      return v.var.name == name && v.place.is_gpu();
    };
    if (std::ranges::none_of(report.variables, on_gpu)) names.emplace_back(name);
  }
  return names;
}

TEST(Fitting, MovesTheTablesThatCostLeastToReach) {
  for (const bool sparse : {false, true}) {
    const Program program = ClickModel(sparse);
    const auto report = [&](int64_t bytes) {
      return Must(Must(Plan::Compile(program, Within(bytes))).Report());
    };
    EXPECT_THAT(TablesOnHost(report(1000 * kMegabyte)), ElementsAre());
    EXPECT_THAT(TablesOnHost(report(130 * kMegabyte)), ElementsAre("long"));
    const PlanReport tight = report(kMegabyte);
    EXPECT_THAT(TablesOnHost(tight), ElementsAre("wide", "long"));
    EXPECT_LT(tight.weight_bytes.at(CUDAPlace(0)) + tight.peak_bytes.at(CUDAPlace(0)), kMegabyte);
    EXPECT_THAT(Outline(tight.steps), Contains("pool_features@cpu"));
    EXPECT_THAT(Cat(tight), HasSubstr("with the table 'long' of 40.0 MB"));
    for (const StepReport& step : tight.steps) EXPECT_LT(step.bytes, 2000) << tight;
  }
}

TEST(Fitting, GuardsStillWin) {
  const Program program = ClickModel(/*sparse=*/false, "gpu");
  EXPECT_THAT(TablesOnHost(Must(Must(Plan::Compile(program, Within(130 * kMegabyte))).Report())),
              ElementsAre("wide"));
  EXPECT_ERROR(
      Plan::Compile(program, Within(kMegabyte)),
      "needs at least 120.0 MB on gpu:0 (80.0 MB of weights and optimizer state, and 40.0 MB of "
      "working memory), even with its tables on the host, but may take 1.0 MB");
}

std::vector<std::string> OutlineBetweenHostOps(const std::function<Var(const Var&)>& middle) {
  ProgramBuilder b;
  const auto on_host = [&](const Var& x) {
    const DeviceGuard guard(b, "cpu");
    return ops::Sin(x);
  };
  const Program program = Must(b.Build({on_host(middle(on_host(b.Input("x", {4, 4}))))}));
  return Outline(Must(Must(Plan::Compile(program, Within(kMegabyte))).Report()).steps);
}

TEST(HostIslands, HoldAFewCheapOps) {
  EXPECT_THAT(OutlineBetweenHostOps([](const Var& x) { return ops::Exp(ops::Cos(x)); }),
              ElementsAre("sin@cpu", "cos@cpu", "exp@cpu", "sin@cpu"));
  EXPECT_THAT(OutlineBetweenHostOps([](const Var& x) { return ops::Matmul(ops::Cos(x), x); }),
              Contains("cos@gpu:0"));
  EXPECT_THAT(OutlineBetweenHostOps([](Var x) {
                for (int i = 0; i < 20; ++i) x = ops::Cos(x);
                return x;
              }),
              Contains("cos@gpu:0"));
  EXPECT_THAT(OutlineBetweenHostOps([](const Var& x) {
                const DeviceGuard guard(*x.builder(), "gpu");
                return ops::Cos(x);
              }),
              Contains("cos@gpu:0"));
}

TEST(Report, NeverGivesAnUnknownSizeAsZero) {
  ProgramBuilder b;
  const Var grown =
      Iterate(b.Input("n", {1}, DType::kInt64), b.Input("x", {-1}), [](const Var& x, const Var&) {
        return ops::Concat({x, x});
      });
  const std::string text =
      Cat(Must(Must(Plan::Compile(Must(b.Build({ops::Exp(grown)})), Within(kMegabyte))).Report()));
  EXPECT_THAT(text, HasSubstr("size unknown"));
  EXPECT_THAT(text, Not(HasSubstr(" 0 B")));
}

}  // namespace
}  // namespace lode::test
