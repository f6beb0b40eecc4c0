// Values that are on a GPU stay there: feeds, fetches, and what loops carry, read and collect.
#include "tests/gpu/emulated.h"
#include "tests/support/loops.h"
#include "tests/support/programs.h"
#include "tests/support/race_verifier.h"

namespace lode::test {
namespace {

constexpr int64_t kBytes = 32 * 32 * sizeof(float);

class Resident : public Emulated {
 protected:
  // Compares with the reference path, and leaves the counters of one warm run.
  std::vector<Tensor> Check(const Vars& fetches, const Tensor& x, CompileOptions options = {}) {
    options.place = CUDAPlace(0);
    TensorMap feeds = {{"n", Vector<int64_t>({20})}, {"x", Must(x.To(CPUPlace()))}};
    const std::vector<Tensor> expected =
        Runnable(b_, fetches, {.optimize = false, .guards = {{"*", ""}}}).Run(feeds);
    feeds["x"] = x;
    Runnable model(b_, fetches, options);
    model.Run(feeds);
    emulator::ResetCounters();
    std::vector<Tensor> got = model.Run(feeds);
    counters_ = emulator::GetCounters();
    for (size_t i = 0; i < got.size(); ++i)
      EXPECT_TRUE(Near(Must(got[i].To(CPUPlace())), expected[i])) << i;
    const PlanReport report = Must(model.plan.Report(feeds));
    EXPECT_EQ(FindRace(report.steps, report.handed), std::nullopt) << report;
    return got;
  }

  ProgramBuilder b_;
  const Var n_ = b_.Input("n", {1}, DType::kInt64);
  const Var x_ = b_.Input("x", {-1, 32});
  const Tensor host_ = Random({32, 32}, 1, -0.2F, 0.2F);
  const Tensor gpu_ = Must(host_.To(CUDAPlace(0)));
  emulator::Counters counters_;
};

TEST_F(Resident, AFeedAndAFetchNeverCross) {
  const Var y = ops::Tanh(ops::Matmul(x_, x_));
  const Var flat = ops::Reshape(x_, {-1});
  const std::vector<Tensor> got = Check({y, flat}, gpu_, {.leave_on_gpu = {y.name(), flat.name()}});
  EXPECT_EQ(got[0].place(), CUDAPlace(0));
  EXPECT_EQ(got[1].data(), gpu_.data());
  EXPECT_EQ(counters_.uploads.count + counters_.downloads.count + counters_.device_copies.count, 0);
  EXPECT_TRUE(Near(Must(gpu_.To(CPUPlace())), host_));
}

TEST_F(Resident, FetchesComeToTheHostByDefault) {
  for (const Tensor& result : Check({ops::Tanh(x_), x_}, gpu_))
    EXPECT_EQ(result.place(), CPUPlace());
  EXPECT_ERROR(Plan::Compile(Must(b_.Build({x_})), {.leave_on_gpu = {"y"}}),
               "'y', which is not fetched");
}

TEST_F(Resident, AFeedIsCopiedToTheOtherPlacesThatReadIt) {
  Vars fetches = {ops::Tanh(x_)};
  for (const char* device : {"cpu", "gpu:1"}) {
    const DeviceGuard guard(b_, device);
    fetches.push_back(ops::Exp(x_));
  }
  Check(fetches, gpu_);
  EXPECT_EQ(counters_.uploads.bytes, kBytes);
  Check({fetches[0]}, Must(host_.To(CUDAPlace(1))));
}

TEST_F(Resident, AFeedNeedNotBeAligned) {
  const Memory whole = gpu_.memory();
  Check({ops::Tanh(ops::Transpose(x_, {1, 0}))},
        Tensor::FromMemory(DType::kFloat32, {31, 32},
                           {{whole.bytes, whole.bytes.get() + 4}, whole.place}));
}

TEST_F(Resident, ALoopMovesItsInputsOnceAndItsResultOnce) {
  const Var last = Iterate(n_, x_, [&](const Var& outer, const Var&) {
    return Iterate(n_ / 10, outer,
                   [&](const Var& h, const Var&) { return ops::Tanh(ops::Matmul(h, x_) + x_); });
  });
  Check({last}, host_);
  EXPECT_LT(counters_.uploads.bytes, 3 * kBytes);
  EXPECT_LT(counters_.downloads.bytes, 2 * kBytes);
}

TEST_F(Resident, WhatALoopOnlyHandsOnGoesUpOnce) {
  const Vars last = While([&](const Vars& v) { return ops::LessThan(v[0], n_); },
                          [&](const Vars& v) -> Vars {
                            return {ops::Increment(v[0]), v[1], ops::Tanh(ops::Matmul(v[2], v[1]))};
                          },
                          {n_ - n_, x_, x_});
  Check({last[1], last[2]}, host_);
  EXPECT_LT(counters_.uploads.bytes, 3 * kBytes);
}

TEST_F(Resident, ALoopReadsOneValueOnBothSides) {
  const Var product = ops::Matmul(x_, x_);
  const Var last = Iterate(n_, x_, [&](const Var& h, const Var&) {
    const Var on_gpu = ops::Matmul(h, product);
    const DeviceGuard guard(b_, "cpu");
    return ops::Tanh(on_gpu + product);
  });
  Check({last}, gpu_);
  EXPECT_LT(counters_.uploads.bytes, 21 * kBytes);
  EXPECT_LT(counters_.downloads.bytes, 22 * kBytes);
}

TEST_F(Resident, ArraysAndCachesStayOnTheGpu) {
  TensorArray states(b_);
  const Var cache = Iterate(n_, x_, [&](const Var& rows, const Var&) {
    const Var row = ops::Tanh(ops::ReduceSum(rows, {.dim = {0}, .keep_dim = true}));
    states.Append(row);
    return ops::Concat({rows, row});
  });
  const Vars fetches = {cache, states.Stack(1), ops::Relu(states.Concat(1))};
  Check(fetches, gpu_, {.leave_on_gpu = {fetches[0].name(), fetches[1].name(), fetches[2].name()}});
  EXPECT_LT(counters_.uploads.bytes + counters_.downloads.bytes, 64);
}

TEST_F(Resident, AFaultInALoopNamesItsOpAndThePlanGoesOn) {
  const Var table = ops::Tanh(x_);
  const Var sum =
      Iterate(n_, ops::ReduceSum(x_, {.dim = {0}, .keep_dim = true}),
              [&](const Var& total, const Var& i) { return total + ops::LookupTable(table, i); });
  Runnable model(b_, {sum}, {.place = CUDAPlace(0)});
  EXPECT_ERROR(model.Try({{"n", Vector<int64_t>({40})}, {"x", gpu_}}), "lookup_table_v2");
  EXPECT_OK(model.Try({{"n", Vector<int64_t>({32})}, {"x", gpu_}}));
}

TEST_F(Resident, TheVerifierSeesAMissingWaitBeforeABodyOrAFetch) {
  const Var y = ops::Tanh(Iterate(n_, ops::Tanh(ops::Reshape(x_, {32, 32})),
                                  [](const Var& h, const Var&) { return ops::Exp(h); }));
  const TensorMap feeds = {{"n", Vector<int64_t>({1})}, {"x", gpu_}};
  const PlanReport report = Must(
      Runnable(b_, {y}, {.place = CUDAPlace(0), .leave_on_gpu = {y.name()}}).plan.Report(feeds));
  const auto is_host_wait = [](const StepReport& step) {
    return step.kind == StepReport::Kind::kWait && step.stream == "host";
  };
  EXPECT_EQ(std::ranges::count_if(report.steps, is_host_wait), 2);
  for (size_t i = 0; i < report.steps.size(); ++i) {
    if (!is_host_wait(report.steps[i])) continue;
    std::vector<StepReport> damaged = report.steps;
    damaged.erase(damaged.begin() + static_cast<int>(i));
    EXPECT_NE(FindRace(damaged, report.handed), std::nullopt) << i << report;
  }
}

}  // namespace
}  // namespace lode::test
