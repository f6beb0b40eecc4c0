#include <cstdlib>
#include <new>
#include <utility>

#include "absl/base/config.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

#ifndef ABSL_HAVE_THREAD_SANITIZER  // Its `operator new` cannot be replaced.

namespace {
thread_local int64_t allocations = 0;
thread_local int64_t failing_allocation = -1;
}  // namespace

void* operator new(size_t bytes) {
  if (++allocations == failing_allocation) throw std::bad_alloc();
  if (void* block = std::malloc(bytes + (bytes == 0))) return block;
  throw std::bad_alloc();
}
// A sanitizer's own would not call the one above.
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return ++allocations == failing_allocation ? nullptr : std::malloc(bytes + (bytes == 0));
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace lode::test {
namespace {

// In a warm call with lengths that the plan has not seen.
int64_t AllocationsPerCall(int layers) {
  ProgramBuilder b;
  Var x = b.Input("x", {-1, 16}, DType::kFloat32, /*lod_level=*/1);
  for (int i = 0; i < layers; ++i) {
    x = ops::Tanh(ops::Matmul(ops::SequenceReverse(x), b.Parameter({16, 16})));
    const Var pooled = ops::SequencePool(x, {.pooltype = "MAX"});
    const Var same = ops::Reshape(pooled, {-1, 16}, {.shape_var = ops::ShapeOf(pooled)});
    x = ops::Softmax(ops::ElementwiseAdd(x, ops::SequenceExpandAs(same, x)));
  }
  Runnable model(b, {x}, {.threads = 1});
  model.Run({{"x", RandomSequences({9, 9, 9}, {16})}});
  const TensorMap feeds = {{"x", RandomSequences({4, 7}, {16})}};
  const int64_t before = allocations;
  model.Run(feeds);
  return allocations - before;
}

TEST(Allocation, DoesNotGrowWithTheNumberOfOps) {
  const int64_t few = AllocationsPerCall(1);
  EXPECT_GT(few, 0);  // The results, which shows that the counter works.
  EXPECT_EQ(AllocationsPerCall(30), few);
}

TEST(Allocation, AnyOneMayFailAndThePlanStillWorks) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1, 16}, DType::kFloat32, /*lod_level=*/1);
  const Var hidden = ops::Tanh(ops::Matmul(ops::SequenceReverse(x), b.Parameter({16, 16})));
  const Var chosen = ops::MaskedSelect(hidden, ops::GreaterThan(hidden, x));
  Runnable model(b, {ops::Exp(chosen), ops::SequencePool(hidden)}, {.threads = 1});
  const TensorMap small = {{"x", RandomSequences({2}, {16})}};
  const TensorMap large = {{"x", RandomSequences({40, 70}, {16})}};
  const std::vector<Tensor> expected = model.Run(large);
  int failures = 0;
  for (const bool warm : {false, true}) {
    for (int64_t nth = 1;; ++nth) {
      model.plan.Trim();
      if (warm) model.Run(small);
      if (!warm) model.scope.Set("param_0", model.scope.tensors().at("param_0"));
      failing_allocation = allocations + nth;
      const auto outcome = model.plan.Run(model.scope, large);
      if (allocations < std::exchange(failing_allocation, -1)) break;
      failures += absl::IsResourceExhausted(outcome.status());
      ASSERT_TRUE(AllNear(model.Run(large), expected)) << "after allocation " << nth;
    }
  }
  EXPECT_GT(failures, 50);
  RecordProperty("failures_survived", failures);
}

TEST(Allocation, OneThatFailsWhileFreezingLeavesTheWeightsInTheScope) {
  ProgramBuilder b;
  const Program program = Must(b.Build({ops::Matmul(b.Input("x", {-1, 4}), b.Parameter({4, 4}))}));
  Scope scope;
  Must(RunOnce(b.startup(), scope));
  Must(Plan::Compile(program));  // Fills the tables that are made at first use.
  const int64_t before = allocations;
  Must(Plan::Compile(program));
  const int64_t to_compile = allocations - before;
  int failures = 0;
  for (;; ++failures) {
    failing_allocation = allocations + to_compile + failures + 1;
    const bool frozen = Plan::CompileFrozen(program, scope).ok();
    failing_allocation = -1;
    ASSERT_EQ(scope.tensors().empty(), frozen);
    if (frozen) break;
  }
  EXPECT_GT(failures, 0);
}

}  // namespace
}  // namespace lode::test

#endif
