#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

#include "framework/device/memory_use.h"
#include "ops/layers/control_flow.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

TensorMap Count(int64_t n) { return {{"n", Vector<int64_t>({n})}}; }

Var CountTo(const Var& n) {
  return While([&](const Vars& v) { return ops::LessThan(v[0], n); },
               [&](const Vars& v) -> Vars { return {ops::Increment(v[0])}; },
               {ops::ElementwiseSub(n, n)})[0];
}

Runnable Counter(const RunLimits& limits) {
  ProgramBuilder b;
  return {b, {CountTo(b.Input("n", {1}, DType::kInt64))}, {.limits = limits}};
}

// Needs room for `n` integers.
Runnable Spreader(const RunLimits& limits) {
  ProgramBuilder b;
  const Var n = b.Input("n", {1}, DType::kInt64);
  const Var many = ops::Range(ops::ElementwiseSub(n, n), n, ops::ElementwiseDiv(n, n));
  return {b, {ops::ReduceMax(many)}, {.limits = limits}};
}

TEST(Limits, LoopsStopAtTheirLimitInEachRun) {
  Runnable model = Counter({.max_trips = 100});
  EXPECT_OK(model.Try(Count(100)));
  EXPECT_ERROR(model.Try(Count(101)), "made 100 iterations, which is their limit");
  EXPECT_OK(model.Try(Count(100)));
}

TEST(Limits, NestedLoopsShareOneLimit) {
  ProgramBuilder b;
  const Var n = b.Input("n", {1}, DType::kInt64);
  const Var total = While([&](const Vars& v) { return ops::LessThan(v[0], n); },
                          [&](const Vars& v) -> Vars {
                            return {ops::Increment(v[0]), ops::ElementwiseAdd(v[1], CountTo(n))};
                          },
                          {ops::ElementwiseSub(n, n), n})[1];
  Runnable model(b, {total}, {.limits = {.max_trips = 100}});
  EXPECT_OK(model.Try(Count(9)));
  EXPECT_ERROR(model.Try(Count(10)), "raise max_trips");
}

TEST(Limits, ADeadlineEndsAnEndlessLoop) {
  Runnable model = Counter({.max_trips = INT64_MAX, .timeout = 0.01});
  EXPECT_TRUE(absl::IsDeadlineExceeded(model.Try(Count(INT64_MAX)).status()));
  Runnable patient = Counter({.timeout = 1e30});
  EXPECT_ERROR(
      patient.plan.Run(patient.scope, Count(3), {.deadline = std::chrono::steady_clock::now()}),
      "deadline");
  EXPECT_OK(patient.Try(Count(3)));
}

TEST(Limits, ARunThatIsTooLargeIsRefusedAndLeavesNoTrace) {
  Runnable model = Spreader({.max_memory = 1 << 20});
  EXPECT_OK(model.Try(Count(1000)));
  EXPECT_ERROR(model.Try(Count(200'000)), "but its limit is 1048576");
  EXPECT_OK(model.Try(Count(1000)));
  // Nor can it get past the limit little by little.
  EXPECT_OK(model.Try(Count(100'000)));
  EXPECT_ERROR(model.Try(Count(200'000)), "raise max_memory");
}

TEST(Limits, ByDefaultNoRunTakesMoreThanTheMachineHas) {
  Runnable model = Spreader({});
  EXPECT_ERROR(model.Try(Count(int64_t{1} << 42)), "raise max_memory");
  EXPECT_OK(model.Try(Count(1000)));
}

TEST(Limits, WhatALoopKeepsCountsAndWhatItDropsDoesNot) {
  for (const bool keep : {false, true}) {
    ProgramBuilder b;
    const Var n = b.Input("n", {1}, DType::kInt64);
    const Var x = b.Input("x", {1000});
    TensorArray kept(b, {1000});
    const Var last = While([&](const Vars& v) { return ops::LessThan(v[0], n); },
                           [&](const Vars& v) -> Vars {
                             if (keep) kept.Append(v[1]);
                             return {ops::Increment(v[0]), ops::Tanh(v[1])};
                           },
                           {ops::ElementwiseSub(n, n), x})[1];
    Runnable model(b, {keep ? kept.Length() : last}, {.limits = {.max_memory = 100'000}});
    const auto outcome = model.Try({{"n", Vector<int64_t>({100})}, {"x", Random({1000})}});
    EXPECT_EQ(absl::IsResourceExhausted(outcome.status()), keep) << outcome.status();
  }
}

TEST(Limits, NonsenseIsRefused) {
  ProgramBuilder b;
  const Program program = Must(b.Build({b.Input("x", {1})}));
  EXPECT_ERROR(Plan::Compile(program, {.limits = {.max_memory = -1}}), "max_memory is -1");
  EXPECT_ERROR(Plan::Compile(program, {.limits = {.max_trips = -1}}), "max_trips is -1");
  EXPECT_ERROR(Plan::Compile(program, {.limits = {.timeout = kNaN}}), "timeout is nan");
}

TEST(LongUse, MemoryIsFlatOverNewShapesAndTrimReturnsIt) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1, 16}, DType::kFloat32, /*lod_level=*/1);
  const Var hidden = ops::Tanh(ops::Matmul(ops::SequenceReverse(x), b.Parameter({16, 16})));
  const Var some = ops::Mean(ops::MaskedSelect(hidden, ops::GreaterThan(hidden, x)));
  Runnable model(b, {ops::SequencePool(ops::ElementwiseAdd(hidden, some))}, {.threads = 1});
  const auto run = [&](int64_t a, int64_t c) { model.Run({{"x", RandomSequences({a, c}, {16})}}); };
  run(1, 1);
  model.plan.Trim();
  const size_t idle = GetMemoryStats().host_bytes;
  run(40, 50);
  const size_t working = GetMemoryStats().host_bytes - idle;
  EXPECT_GT(working, 90U * 16 * 4);
  for (int i = 0; i < 2000; ++i) {
    run(1 + i * 7 % 40, 1 + i / 40);
    ASSERT_LT(GetMemoryStats().host_bytes - idle, 3 * working) << i;
  }
  model.plan.Trim();
  EXPECT_EQ(GetMemoryStats().host_bytes, idle);
}

TEST(LongUse, ValuesThatCrossSegmentsReuseTheirMemory) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1});
  const Var before = ops::Tanh(x);
  const Var some = ops::Mean(ops::MaskedSelect(before, ops::GreaterThan(before, x)));
  Runnable model(b, {ops::Mean(ops::ElementwiseAdd(before, some))});
  const TensorMap feeds = {{"x", Random({10'000})}};
  const std::vector<Tensor> first = model.Run(feeds);
  const int64_t allocations = GetMemoryStats().host_allocations;
  EXPECT_TRUE(AllNear(model.Run(feeds), first));
  EXPECT_EQ(GetMemoryStats().host_allocations - allocations, 1);  // The result.
}

TEST(LongUse, AForkedChildRunsThePlanOnThreadsOfItsOwn) {
#ifdef ABSL_HAVE_THREAD_SANITIZER
  GTEST_SKIP() << "ThreadSanitizer allows no new threads after a fork";
#endif
  ProgramBuilder b;
  const Var out = ops::Matmul(b.Input("x", {-1, 256}), b.Parameter({256, 256}));
  Runnable model(b, {out}, {.threads = 2});
  const TensorMap feeds = {{"x", Random({256, 256})}};
  const std::vector<Tensor> expected = model.Run(feeds);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(AllNear(model.Run(feeds), expected) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(AllNear(model.Run(feeds), expected));
}

TEST(Limits, AReportWorksOutSizesWithinTheLimitOnMemory) {
  ProgramBuilder b;
  const Var n = b.Input("n", {1}, DType::kInt64);
  const auto count_to = [&](const Var& end) {
    return ops::Range(ops::ElementwiseSub(n, n), end, ops::ElementwiseDiv(n, n));
  };
  const Program program =
      Must(b.Build({count_to(ops::ElementwiseAdd(n, ops::ReduceMax(count_to(n))))}));
  const auto is_sized = [&](const RunLimits& limits) {
    const Plan plan = Must(Plan::Compile(program, {.limits = limits}));
    return Must(plan.Report(Count(10'000))).sizes_complete;
  };
  EXPECT_TRUE(is_sized({}));
  EXPECT_FALSE(is_sized({.max_memory = 10'000}));
}

TEST(Limits, AnUnusedOpMayReadOneValueVeryOften) {
  ProgramBuilder b;
  const Var x = b.Input("x", {1});
  Program program = Must(b.Build({ops::Tanh(x)}));
  const std::vector<std::string> names(10'000, "x");
  std::vector<OpDesc>& ops = program.blocks[0].ops;
  ops.insert(ops.end(), 20, {"sum", {{"X", names}}, {{"Out", {"unused"}}}});
  EXPECT_EQ(Must(Must(Plan::Compile(program)).Report()).steps.size(), 1U);
}

}  // namespace
}  // namespace lode::test
