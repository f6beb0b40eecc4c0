#include <gmock/gmock.h>

#include "executor/compile/placement.h"
#include "executor/describe/describe.h"
#include "framework/graph/import.h"
#include "framework/op/registry.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

TEST(Communication, KeepsItsOrderAndIsNeverPruned) {
  // So that the test needs no job of several ranks, `flip` stands in for a collective op.
  OpDef collective = *FindOp("flip");
  collective.traits.collective = true;

  // The first must wait for a GPU, and the second could run at once. Nothing reads the third.
  ProgramBuilder b;
  const Var x = b.Input("x", {3});
  const Var late = ops::Flip(ops::Tanh(x), {0});
  const Var early = ops::Flip(x, {0});
  const Program program = Must(b.Build({late, early}));
  const std::shared_ptr<Graph> graph = Must(ImportProgram(program, program.fetches, /*fold=*/true));
  Node& last = graph->nodes().back();
  graph->Insert(last, "flip", {{"X", last.inputs[0]}}, last.attrs)->name = "unread";
  graph->ForEach("flip", [&](Node& node) { node.def = &collective; });
  EXPECT_OK(internal::PlaceNodes(*graph, {.place = CUDAPlace(0), .assume_gpus = 1}));

  const PlanReport report = internal::Describe(internal::Routine(graph, {}), {}, {});
  std::vector<std::string> order;
  for (const StepReport& step : report.steps) {
    if (step.kind != StepReport::Kind::kCommunicate) continue;
    order.push_back(step.values[0]);
    EXPECT_EQ(step.place, CPUPlace());
  }
  EXPECT_THAT(order, testing::ElementsAre(late.name(), "unread", early.name()));
  EXPECT_THAT(Cat(report), testing::HasSubstr("communicate flip, 12 B: x"));
}

}  // namespace
}  // namespace lode::test
