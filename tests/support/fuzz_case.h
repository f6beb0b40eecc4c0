// A program together with its inputs, as one program that a fuzzer can keep and mutate.
#pragma once

#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode::test {

// An op of this type stands for the value of its output "Out", whose declaration has the dtype and
// the shape. The attribute "values" is repeated to fill that, and "lengths0" and so on are the LoD.
inline constexpr char kGivenOp[] = "given";

Program WithGivenOps(Program program, const TensorMap& inputs);

// Removes those ops, and makes up the feeds and weights that have none. Leaves out any that is
// large.
TensorMap TakeGivenOps(Program& program);

// If LODE_FUZZ_SEEDS names a folder, saves a small case there. So every op's tests seed the fuzzer.
void KeepAsSeed(const Program& program, const TensorMap& inputs);

}  // namespace lode::test
