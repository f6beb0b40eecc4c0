// The harness for tests of rewrites.
#pragma once

#include <string>
#include <vector>

#include "executor/options.h"
#include "framework/builder/program_builder.h"
#include "tests/support/tensors.h"

namespace lode::test {

// Builds a program whose feeds, like a loaded model's, have no sizes known while compiling.
//
//   RewriteTest test;
//   test.ExpectKernels({ops::Relu(ops::Matmul(test.Feed(x), test.Weight(w)))}, {"linear"});
class RewriteTest {
 public:
  ProgramBuilder& builder() { return builder_; }

  // The last `known_axes` sizes are declared.
  Var Feed(const Tensor& tensor, int known_axes = 0);
  Var Weight(const Tensor& tensor);

  // Checks that the optimised path, on the CPU and on the GPU if there is one, gives what the
  // reference path does.
  void ExpectSameResults(const std::vector<Var>& fetches, Tolerance tolerance = {}) const;
  // Also checks that on the CPU each call launches just these kernels, besides views, and that
  // the results stay right without any one of the passes that changed the program.
  void ExpectKernels(const std::vector<Var>& fetches, const std::vector<std::string>& kernels,
                     SourceLocation where = {}) const;

 private:
  ProgramBuilder builder_;
  TensorMap feeds_;
  TensorMap weights_;
};

}  // namespace lode::test
