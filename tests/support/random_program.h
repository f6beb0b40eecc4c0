// Seeded programs of dense, ragged and shape-dependent ops, for property tests.
#pragma once

#include <string>
#include <vector>

#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode::test {

struct RandomProgram {
  Program main;
  Program startup;
};

// Each op gets one of `guards`, which tends to last for a few ops.
RandomProgram MakeRandomProgram(int seed, const std::vector<std::string>& guards = {""});

// Feeds for any such program: `sequences` of random lengths, the first of which is not empty.
TensorMap RandomProgramFeeds(int seed, int sequences);

// Asserts that a program guarded onto the CPU and two GPUs equals the reference path, with two
// calls in flight at a time. Needs one GPU; the second's ops may fall back.
void CheckRandomGuardedProgram(int seed);

}  // namespace lode::test
