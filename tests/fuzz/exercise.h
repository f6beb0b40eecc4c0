// All that a user may do with a program that has loaded.
#pragma once

#include "framework/program/program.h"

namespace lode::test {

// Saves, plans, differentiates and runs a case, as fuzz_case.h has them. Any error is an answer;
// it aborts only if the optimised path and the reference give results of different types. Returns
// whether the reference ran to its end.
bool Exercise(Program program);

}  // namespace lode::test
