// Small loops for the tests of how bodies keep and reuse their values.
#pragma once

#include <functional>

#include "ops/layers/control_flow.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"

namespace lode::test {

// Applies `step` to a value `count` times, where `count` is one int64. It also gets the iteration.
inline Var Iterate(const Var& count, const Var& initial,
                   const std::function<Var(const Var& value, const Var& iteration)>& step) {
  const Var zero = ops::FillConstant(*count.builder(), {1}, {.dtype = DType::kInt64});
  return While([&](const Vars& v) { return ops::LessThan(v[0], count); },
               [&](const Vars& v) -> Vars {
                 return {ops::Increment(v[0]), step(v[1], v[0])};
               },
               {zero, initial})[1];
}

}  // namespace lode::test
