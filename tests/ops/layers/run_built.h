// Running what a builder holds.
#pragma once

#include "executor/plan.h"
#include "framework/builder/program_builder.h"
#include "tests/support/tensors.h"

namespace lode::test {

// Fills in the parameters, and then computes `fetch`.
inline Tensor RunBuilt(Var fetch, const TensorMap& feeds) {
  const Program program = Must(fetch.builder()->Build({fetch}));
  Scope scope;
  Must(RunOnce(fetch.builder()->startup(), scope));
  return Must(RunOnce(program, scope, feeds))[0];
}

}  // namespace lode::test
