// Public API: learning rates that change from step to step. They are ops over a counter in the
// scope, so a saved program carries its schedule and a checkpoint its place in that.
//
//   const Var step = lr::CountSteps(builder);
//   const Var rate = lr::LinearWarmup(step, 100, 0, 1e-3, lr::Cosine(step - 100, 1e-3, 5000));
//
// All take and give one float64 on the host. So may any other arithmetic on `step`.
#pragma once

#include <cstdint>
#include <vector>

#include "framework/builder/program_builder.h"

namespace lode::lr {

// How many calls of the program came before this one. The scope keeps it as steps_0.
Var CountSteps(ProgramBuilder& builder, SourceLocation where = {});

// rate * gamma ^ step.
Var Exponential(Var step, double rate, double gamma, SourceLocation where = {});

// rate * gamma ^ floor(step / period).
Var Staircase(Var step, double rate, int64_t period, double gamma, SourceLocation where = {});

// rate / (1 + gamma * step).
Var InverseTime(Var step, double rate, double gamma, SourceLocation where = {});

// Falls from `rate` to `end_rate` as (1 - step / steps) ^ power, and stays there.
Var Polynomial(Var step, double rate, int64_t steps, double end_rate = 0, double power = 1,
               SourceLocation where = {});

// Falls from `rate` to `end_rate` along half a cosine, and stays there.
Var Cosine(Var step, double rate, int64_t steps, double end_rate = 0, SourceLocation where = {});

// rates[i] once the step has reached i of the rising `boundaries`.
Var Piecewise(Var step, const std::vector<int64_t>& boundaries, const std::vector<double>& rates,
              SourceLocation where = {});

// rate * min(step ^ -0.5, step * warmup_steps ^ -1.5) / sqrt(width).
Var Noam(Var step, double rate, int64_t width, int64_t warmup_steps, SourceLocation where = {});

// A line from `start_rate` to `end_rate` for `steps`, and then `after`, or else `end_rate`.
Var LinearWarmup(Var step, int64_t steps, double start_rate, double end_rate, Var after = {},
                 SourceLocation where = {});

}  // namespace lode::lr
