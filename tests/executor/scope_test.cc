#include "executor/scope.h"

#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

// x times (a + a) plus b, so that `a` is both folded and packed.
Program FoldedProduct() {
  ProgramBuilder b;
  const Var a = b.Parameter({1, 1}, DType::kFloat32, {"a"});
  const Var product = ops::Matmul(b.Input("x", {-1, 1}), ops::ElementwiseAdd(a, a));
  return Must(b.Build({ops::ElementwiseAdd(product, b.Parameter({1}, DType::kFloat32, {"b"}))}));
}

float ResultOf(const Plan& plan, Scope& scope) {
  return Must(plan.Run(scope, {{"x", Dense({1, 1}, {10})}}))[0].values<float>()[0];
}

TEST(Scope, PreparedWeightsAreNeverStale) {
  const Plan plan = Must(Plan::Compile(FoldedProduct()));
  ASSERT_FALSE(Must(plan.Report()).prepare.empty());
  Scope scope({{"a", Dense({1, 1}, {1})}, {"b", Vector({1})}});
  Scope other({{"a", Dense({1, 1}, {5})}, {"b", Vector({5})}});
  EXPECT_EQ(ResultOf(plan, scope), 21);
  scope.Set("a", Dense({1, 1}, {2}));
  EXPECT_EQ(ResultOf(plan, scope), 41);
  scope.Set("b", Vector({3}));
  EXPECT_EQ(ResultOf(plan, scope), 43);
  EXPECT_EQ(ResultOf(plan, other), 105);
  EXPECT_EQ(ResultOf(plan, scope), 43);
}

TEST(Scope, WritingATensorAfterSettingItChangesNothing) {
  const Plan plan = Must(Plan::Compile(FoldedProduct(), {.optimize = false}));
  Tensor a = Dense({1, 1}, {1});
  Scope scope({{"a", a}, {"b", Vector({0})}});
  a.mutable_values<float>()[0] = 7;
  EXPECT_EQ(ResultOf(plan, scope), 20);
}

TEST(Scope, MissingAndMisfittingWeightsAreNamed) {
  const Plan plan = Must(Plan::Compile(FoldedProduct()));
  const TensorMap feeds = {{"x", Dense({1, 1}, {10})}};
  Scope scope;
  EXPECT_ERROR(plan.Run(scope, feeds), "no value for 'a', 'b'; run the startup program");
  scope.Set("a", Iota({2, 2}));
  scope.Set("b", Vector({0}));
  EXPECT_ERROR(plan.Run(scope, feeds), "'a' is float32 [2, 2] in the scope");
}

TEST(Scope, AProgramsWritesAreSeenByItsNextCallUnlessItFails) {
  ProgramBuilder b;
  const Var total = b.Parameter({1, 1}, DType::kFloat32, {"total", Initializer::Constant(1)});
  const Var doubled = ops::Scale(total, {2});
  const Var row = ops::LookupTable(doubled, b.Input("ids", {1}, DType::kInt64));
  Program program = Must(b.Build({row}));
  program.blocks[0].ops.push_back({"assign", {{"X", {doubled.name()}}}, {{"Out", {"total"}}}});
  Runnable model(program, b.startup());
  EXPECT_EQ(model.Run({{"ids", Vector<int64_t>({0})}})[0].values<float>()[0], 2);
  EXPECT_ERROR(model.Try({{"ids", Vector<int64_t>({1})}}), "outside");
  EXPECT_EQ(model.Run({{"ids", Vector<int64_t>({0})}})[0].values<float>()[0], 4);
  EXPECT_TRUE(Near(model.scope.tensors()["total"], Dense({1, 1}, {4})));
}

}  // namespace
}  // namespace lode::test
