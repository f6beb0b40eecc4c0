#include "ops/optimizer/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "framework/base/status.h"
#include "ops/layers/operators.h"
#include "ops/ops.h"
#include "ops/optimizer/gradients.h"
#include "ops/transforms/optimizers/step.h"

namespace lode::lr {
namespace {

// Checks one schedule's arguments, and keeps its ops on the host while it lives.
class Schedule {
 public:
  Schedule(const char* name, const Var& step, SourceLocation where)
      : name_(name), step_(step), where_(where) {
    if (step.builder() != nullptr) on_host_.emplace(*step.builder(), "cpu");
    Require(step.dtype() == DType::kFloat64 && step.shape() == Shape{1}, "the step is ",
            step.desc(), ", but must be float64 [1], as lr::CountSteps gives");
  }

  template <class... Parts>
  void Require(bool holds, const Parts&... message) const {
    if (!holds && step_.valid()) step_.builder()->Fail(Invalid(name_, ": ", message...), where_);
  }

  double Positive(const char* what, double value) const {
    Require(value > 0, what, " is ", value, ", but must be positive");
    return value;
  }

  // Attributes would round it to a float.
  Var Number(double value) const { return ops::FillAnyLike(step_, {}, where_) + value; }

  // From 0 to 1 over `steps`.
  Var Progress(int64_t steps) const {
    return ops::Clip(step_ / Positive("steps", steps), {.min = 0, .max = 1}, where_);
  }

 private:
  const char* name_;
  Var step_;
  SourceLocation where_;
  std::optional<DeviceGuard> on_host_;
};

}  // namespace

Var CountSteps(ProgramBuilder& builder, SourceLocation where) {
  const DeviceGuard on_host(builder, "cpu");
  const Var steps = builder.State(optimizer::internal::FreeName(builder, "steps"), {1},
                                  DType::kInt64, Initializer::Constant(0), where);
  return ops::CountSteps(steps, where).out;
}

Var Exponential(Var step, double rate, double gamma, SourceLocation where) {
  const Schedule schedule("Exponential", step, where);
  return rate * ops::Exp(step * std::log(schedule.Positive("gamma", gamma)), where);
}

Var Staircase(Var step, double rate, int64_t period, double gamma, SourceLocation where) {
  const Schedule schedule("Staircase", step, where);
  // The half keeps a rounded quotient clear of the integer that it should reach.
  const Var stair = ops::Floor((step + 0.5) / schedule.Positive("period", period), where);
  return Exponential(stair, rate, gamma, where);
}

Var InverseTime(Var step, double rate, double gamma, SourceLocation where) {
  const Schedule schedule("InverseTime", step, where);
  return rate / (1 + gamma * step);
}

Var Polynomial(Var step, double rate, int64_t steps, double end_rate, double power,
               SourceLocation where) {
  const Schedule schedule("Polynomial", step, where);
  const Var exponent = schedule.Number(schedule.Positive("power", power));
  const Var left = ops::ElementwisePow(1 - schedule.Progress(steps), exponent, {}, where);
  return end_rate + (rate - end_rate) * left;
}

Var Cosine(Var step, double rate, int64_t steps, double end_rate, SourceLocation where) {
  const Schedule schedule("Cosine", step, where);
  const Var cosine = ops::Cos(std::numbers::pi * schedule.Progress(steps), where);
  return end_rate + (rate - end_rate) / 2 * (1 + cosine);
}

Var Piecewise(Var step, const std::vector<int64_t>& boundaries, const std::vector<double>& rates,
              SourceLocation where) {
  const Schedule schedule("Piecewise", step, where);
  const bool fits = rates.size() == boundaries.size() + 1;
  schedule.Require(fits, "there are ", boundaries.size(), " boundaries and ", rates.size(),
                   " rates, but there must be one more rate than boundaries");
  schedule.Require(std::ranges::is_sorted(boundaries), "the boundaries must rise");
  Var rate = schedule.Number(fits ? rates[0] : 0);
  for (size_t i = 0; fits && i < boundaries.size(); ++i) {
    const Var reached = step >= static_cast<double>(boundaries[i]);
    rate = ops::Where(reached, schedule.Number(rates[i + 1]), rate, where);
  }
  return rate;
}

Var Noam(Var step, double rate, int64_t width, int64_t warmup_steps, SourceLocation where) {
  const Schedule schedule("Noam", step, where);
  const Var rising = step * std::pow(schedule.Positive("warmup_steps", warmup_steps), -1.5);
  const Var least = ops::ElementwiseMin(ops::Rsqrt(step, where), rising, {}, where);
  return rate / std::sqrt(schedule.Positive("width", width)) * least;
}

Var LinearWarmup(Var step, int64_t steps, double start_rate, double end_rate, Var after,
                 SourceLocation where) {
  const Schedule schedule("LinearWarmup", step, where);
  const Var line = start_rate + (end_rate - start_rate) * schedule.Progress(steps);
  if (after.builder() == nullptr) return line;
  return ops::Where(step < static_cast<double>(steps), line, after, where);
}

}  // namespace lode::lr
