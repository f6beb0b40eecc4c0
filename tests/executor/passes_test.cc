#include <gmock/gmock.h>

#include "executor/compare.h"
#include "framework/base/status.h"
#include "ops/layers/control_flow.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> PassesOf(const Program& program, const CompileOptions& options = {}) {
  return Must(Must(Plan::Compile(program, options)).Report()).passes;
}

TEST(Passes, AreReportedIfTheyChangeTheProgramOrABody) {
  ProgramBuilder b;
  const Var x = b.Input("x", {-1, 4});
  const Var w = b.Parameter({4, 4});
  EXPECT_THAT(PassesOf(Must(b.Build({ops::Relu(x)}))), IsEmpty());
  const Var y = Cond(
      b.Input("if", {1}, DType::kBool), [&]() -> Vars { return {ops::Matmul(x, w)}; },
      [&]() -> Vars { return {x}; })[0];
  const Program program = Must(b.Build({y}));
  EXPECT_THAT(PassesOf(program), ElementsAre("fuse_linear"));
  EXPECT_THAT(PassesOf(program, {.skip_passes = {"fuse_linear"}}), IsEmpty());
  EXPECT_THAT(PassesOf(program, {.optimize = false}), IsEmpty());
  EXPECT_ERROR(Plan::Compile(program, {.skip_passes = {"fuse"}}),
               "there is no pass 'fuse' to skip; the passes are simplify_dropout, ");
}

TEST(Passes, TheOneAtFaultIsNamed) {
  ProgramBuilder b;
  const Var x = b.Input("x", {2, 3, 3, 8});
  const Var gated = x + x * b.Input("gate", {2, 1, 1, 8});
  const Program program =
      Must(b.Build({ops::Matmul(gated, b.Parameter({8, 2}, DType::kFloat32, {"w"}))}));
  const TensorMap feeds = {{"x", Random({2, 3, 3, 8}, 1)}, {"gate", Random({2, 1, 1, 8}, 2)}};
  // With no tolerance, a change of rounding stands for a fault.
  const auto found = Must(FindDivergence(program, {{"w", Random({8, 2})}}, feeds, {}, {0, 0}));
  ASSERT_TRUE(found.has_value());
  EXPECT_EQ(found->pass, "merge_gates");
  EXPECT_THAT(Cat(*found), HasSubstr("--skip-pass merge_gates"));
}

}  // namespace
}  // namespace lode::test
