// Plans for invented GPUs. Nothing here runs on one.
#include <gmock/gmock.h>

#include "ops/layers/control_flow.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

PlanReport ReportFor(const ProgramBuilder& builder, const std::vector<Var>& fetches,
                     const CompileOptions& options, const TensorMap& feeds = {}) {
  return Must(Must(Plan::Compile(Must(builder.Build(fetches)), options)).Report(feeds));
}

Var Guarded(const std::string& device, Var (*op)(Var, SourceLocation), const Var& x) {
  const DeviceGuard guard(*x.builder(), device);
  return op(x, {});
}

const StepReport& LaunchOf(const PlanReport& report, const std::string& kernel) {
  for (const StepReport& step : report.steps) {
    if (step.kernel == kernel) return step;
  }
  throw std::runtime_error("no launch of " + kernel);
}

TEST(Placement, GuardsAreObeyedAndEveryCopyIsAStep) {
  ProgramBuilder b;
  const Var on_host = Guarded("cpu", ops::Exp, b.Input("x", {-1}));
  const Var out = Guarded("gpu:1", ops::Cos, ops::Sin(on_host));
  const PlanReport report = ReportFor(b, {out}, {.place = CUDAPlace(0), .assume_gpus = 2});
  EXPECT_THAT(Outline(report.steps),
              ElementsAre("exp@cpu", "pinned>gpu:0", "sin@gpu:0", "gpu:0>pinned", "cpu>pinned",
                          "pinned>gpu:1", "cos@gpu:1", "gpu:1>pinned", "pinned>cpu"));
  EXPECT_EQ(LaunchOf(report, "exp").reason, "device_guard");
  EXPECT_EQ(LaunchOf(report, "sin").reason, "default");
  EXPECT_EQ(LaunchOf(report, "cos").stream, "gpu:1 compute");
  EXPECT_EQ(LaunchOf(report, "exp").writes.at(0).place, CUDAPinnedPlace());
  EXPECT_GT(report.peak_bytes.at(CUDAPlace(1)), 0U);
}

TEST(Placement, UploadsAndDownloadsHaveStreamsOfTheirOwn) {
  ProgramBuilder b;
  const Var out = Guarded("gpu", ops::Exp, b.Input("x", {-1}));
  std::vector<std::string> steps;
  for (const StepReport& step : ReportFor(b, {out}, {.assume_gpus = 1}).steps) {
    steps.push_back(Cat(step.stream, " ", StepKindName(step.kind)));
  }
  EXPECT_THAT(
      steps,
      ElementsAre("host copy", "gpu:0 upload copy", "gpu:0 upload record", "gpu:0 compute wait",
                  "gpu:0 compute launch", "gpu:0 compute record", "gpu:0 download wait",
                  "gpu:0 download copy", "gpu:0 download record", "host wait", "host copy"));
}

TEST(Placement, AnUnmetGuardFallsBackWithOneWarningOrFailsIfStrict) {
  ProgramBuilder b;
  const Var out = Guarded("gpu:1", ops::Cos, Guarded("gpu:1", ops::Sin, b.Input("x", {-1})));
  const PlanReport report = ReportFor(b, {out}, {.assume_gpus = 1});
  EXPECT_THAT(Outline(report.steps), ElementsAre("sin@cpu", "cos@cpu"));
  EXPECT_THAT(report.steps[0].reason, HasSubstr("fallback from gpu:1"));
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("guarded gpu:1 (cos, sin) run on the CPU")));
  EXPECT_ERROR(Plan::Compile(Must(b.Build({out})), {.strict = true, .assume_gpus = 1}),
               "the guard gpu:1 cannot be met: there is no gpu:1");
}

TEST(Placement, AnAbsentDefaultPlaceIsAlwaysAnError) {
  EXPECT_ERROR(Plan::Compile(Program(), {.place = CUDAPlace(3), .assume_gpus = 1}), "no gpu:3");
}

TEST(Placement, ADtypeWithNoCudaKernelStaysOnTheCpu) {
  ProgramBuilder b;
  const Var out = ops::Exp(b.Input("x", {-1}, DType::kFloat64));
  const PlanReport report = ReportFor(b, {out}, {.place = CUDAPlace(0), .assume_gpus = 1});
  EXPECT_THAT(Outline(report.steps), ElementsAre("exp@cpu"));
  EXPECT_EQ(report.steps[0].reason, "no CUDA kernel for float64");
}

TEST(Placement, RulesMatchTypesResultsAndWeightsAndTheLastWins) {
  ProgramBuilder b;
  const Var table = b.Parameter({10, 4}, DType::kFloat32, {"user_table"});
  const Var out = ops::Sin(ops::LookupTable(table, b.Input("ids", {-1}, DType::kInt64)));
  const auto lookup_place = [&](std::vector<GuardRule> rules) {
    const PlanReport report =
        ReportFor(b, {out}, {.place = CUDAPlace(0), .guards = std::move(rules), .assume_gpus = 2});
    return LaunchOf(report, "lookup_table_v2").place;
  };
  EXPECT_EQ(lookup_place({}), CUDAPlace(0));
  EXPECT_EQ(lookup_place({{"lookup_table*", "cpu"}}), CPUPlace());
  EXPECT_EQ(lookup_place({{"user_*", "cpu"}}), CPUPlace());
  EXPECT_EQ(lookup_place({{"*", "cpu"}, {"*_0.tmp_?", "gpu:1"}}), CUDAPlace(1));
  EXPECT_THAT(ReportFor(b, {out}, {.guards = {{"lokup*", "cpu"}}}).warnings,
              ElementsAre(HasSubstr("'lokup*' matches no")));
  EXPECT_ERROR(Plan::Compile(Program(), {.guards = {{"*", "cuda"}}}), "the guard for '*'");
}

TEST(Placement, OnlyTheUsedRowsOfAHostTableCross) {
  ProgramBuilder b;
  const Var ids = b.Input("ids", {32}, DType::kInt64);
  const Var rows = [&] {
    const DeviceGuard guard(b, "cpu");
    return ops::LookupTable(b.Parameter({1'000'000, 16}), ids);
  }();
  const Var out = ops::Matmul(rows, b.Parameter({16, 2}));
  const PlanReport report = ReportFor(b, {out}, {.place = CUDAPlace(0), .assume_gpus = 1});
  EXPECT_EQ(report.steps[1].to, CUDAPlace(0));
  EXPECT_EQ(report.steps[1].bytes, 32U * 16 * 4);
  EXPECT_EQ(report.weight_bytes.at(CPUPlace()), 64'000'000U);
  EXPECT_EQ(report.weight_bytes.at(CUDAPlace(0)), 16U * 2 * 4);
}

TEST(Placement, ManyFeedsAndTheirOffsetsTravelInOneTransfer) {
  ProgramBuilder b;
  std::vector<Var> pooled;
  TensorMap feeds;
  for (int i = 0; i < 20; ++i) {
    const Var slot = b.Input(Cat("slot", i), {-1, 2}, DType::kFloat32, /*lod_level=*/1);
    feeds[slot.name()] = RandomSequences({i, 1}, {2});
    pooled.push_back(ops::SequencePool(Guarded(i % 2 == 0 ? "cpu" : "", ops::Sin, slot)));
  }
  const PlanReport report =
      ReportFor(b, {ops::Sum(pooled)}, {.place = CUDAPlace(0), .assume_gpus = 1}, feeds);
  EXPECT_THAT(Outline(report.steps), testing::Contains("pinned>gpu:0").Times(1));
  for (const StepReport& step : report.steps) {
    if (step.to == CUDAPlace(0)) {
      EXPECT_EQ(step.values.size(), 40U);
    }
  }
}

TEST(Placement, ShapeArithmeticStaysOnTheHostWithNoTripBack) {
  ProgramBuilder b;
  const Var x = ops::Exp(b.Input("x", {-1, 4}));
  const Var sizes = ops::Flip(ops::ShapeOf(x), {0});
  const Var out = ops::Sin(ops::Reshape(x, {4, -1}, {.shape_var = sizes}));
  const PlanReport report = ReportFor(b, {out}, {.place = CUDAPlace(0), .assume_gpus = 1});
  EXPECT_EQ(LaunchOf(report, "flip").reason, "shape arithmetic");
  EXPECT_THAT(Outline(report.steps), testing::Contains("gpu:0>pinned").Times(1));
  EXPECT_EQ(report.steps.back().segment, 0);
}

TEST(Placement, NothingIsFusedAcrossPlaces) {
  ProgramBuilder b;
  const Var product = ops::Matmul(b.Input("x", {-1, 4}), b.Parameter({4, 4}));
  const PlanReport report = ReportFor(b, {Guarded("gpu", ops::Relu, product)}, {.assume_gpus = 1});
  EXPECT_THAT(LaunchOf(report, "relu").ops, ElementsAre("relu"));
  EXPECT_EQ(LaunchOf(report, "relu").place, CUDAPlace(0));
}

TEST(Placement, GuardsWorkInsideBodies) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1});
  const Vars out = Cond(
      b.Input("go", {1}, DType::kBool), [&]() -> Vars { return {Guarded("gpu", ops::Sin, x)}; },
      [&]() -> Vars { return {x}; });
  const PlanReport report = ReportFor(b, out, {.assume_gpus = 1});
  EXPECT_THAT(Outline(LaunchOf(report, "conditional_block").body), testing::Contains("sin@gpu:0"));
}

}  // namespace
}  // namespace lode::test
