// Holds the gradients of a program to finite differences.
#pragma once

#include <set>
#include <string>

#include "framework/program/program.h"
#include "tests/support/tensors.h"

namespace lode::test {

struct GradientCase {
  Program program;                      // Its floating-point fetches are differentiated,
  TensorMap inputs;                     // by its floating-point feeds and weights,
  std::set<std::string> settings = {};  // other than these.
  Tolerance tolerance = {};             // Between the paths, in float32.
  // Whether every element may be passed over, because the case is all jumps or infinities.
  bool may_have_no_derivative = false;
};

// Weighs the fetches' elements at random. In float64, the gradient of their sum must match the
// differences, or at a kink lie between the two one-sided ones; an element next to a jump or a
// value that is not finite is passed over, but not all may be. Then the optimised path and the GPU
// must match the reference path in the case's own dtypes, also if the sizes were unknown while
// building.
void ExpectGradients(const GradientCase& test);

}  // namespace lode::test
