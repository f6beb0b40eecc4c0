// Holds an op's batch rule to what the op does.
#pragma once

#include <vector>

#include "framework/program/program.h"
#include "tests/support/tensors.h"

namespace lode::test {

// Tries the ways in which the feeds of a program of one op could hold a batch. Wherever the rule
// says that the op keeps the examples apart or sums over them, cuts the feeds in two, and checks
// that the parts give the parts of `results`, or add up to them.
void ExpectBatchRule(const Program& program, const TensorMap& inputs,
                     const std::vector<Tensor>& results, Tolerance tolerance);

// Positions [begin, end) along an axis, with no LoD.
Tensor Cut(const Tensor& tensor, int axis, int64_t begin, int64_t end);
// The outermost sequences [begin, end), with all that is nested in them.
Tensor CutSequences(const Tensor& batch, int64_t begin, int64_t end);

}  // namespace lode::test
