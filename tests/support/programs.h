// Shorthand for building, running and looking at programs.
#pragma once

#include <string>
#include <vector>

#include "executor/plan.h"
#include "framework/builder/program_builder.h"
#include "tests/support/tensors.h"

namespace lode::test {

// A compiled program with its initialised weights.
struct Runnable {
  Runnable(const Program& program, const Program& startup, const CompileOptions& options = {});
  Runnable(const ProgramBuilder& builder, const std::vector<Var>& fetches,
           const CompileOptions& options = {})
      : Runnable(Must(builder.Build(fetches)), builder.startup(), options) {}

  absl::StatusOr<std::vector<Tensor>> Try(const TensorMap& feeds = {}) {
    return plan.Run(scope, feeds);
  }
  std::vector<Tensor> Run(const TensorMap& feeds = {}) { return Must(Try(feeds)); }

  Plan plan;
  Scope scope;
};

testing::AssertionResult AllNear(const std::vector<Tensor>& got,
                                 const std::vector<Tensor>& expected, Tolerance tolerance = {});

// Such as "relu@gpu:0" for a launch and "pinned>gpu:0" for a copy. Leaves out events.
std::vector<std::string> Outline(const std::vector<StepReport>& steps);

}  // namespace lode::test
