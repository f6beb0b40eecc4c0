#include <algorithm>

#include "framework/base/status.h"
#include "ops/ops.h"
#include "ops/optimizer/gradients.h"
#include "ops/transforms/optimizers/step.h"

namespace lode::optimizer::internal {
namespace {

// Scales the gradients alike, so that the norm of all together is at most `max_norm`.
void LimitNorm(const std::vector<Step*>& steps, float max_norm, SourceLocation where) {
  ProgramBuilder& builder = *steps[0]->parameter.builder();
  if (!(max_norm > 0)) {
    builder.Fail(
        Invalid("gradients are clipped to a norm of ", max_norm, ", but that must be positive"),
        where);
  }
  std::vector<Var> squares;
  std::string device;
  for (const Step* step : steps) {
    const DeviceGuard guard(builder, step->device);
    squares.push_back(
        AsDType(ops::SumOfSquares(step->gradient, where), steps[0]->gradient.dtype(), where));
    device = std::max(device, step->device);  // A GPU if any, so that it need not wait.
  }
  const DeviceGuard guard(builder, device);
  const Var norm = ops::Sqrt(squares.size() == 1 ? squares[0] : ops::Sum(squares, where), where);
  // Exactly 1 for a small norm, so that clipping then changes nothing.
  const Var excess = ops::Clip(ops::Scale(norm, {.scale = 1 / max_norm}, where), {.min = 1}, where);
  for (Step* step : steps) {
    const DeviceGuard own(builder, step->device);
    Var divisor = AsDType(excess, step->gradient.dtype(), where);
    if (step->gradient.shape().rank() == 0)
      divisor = ops::ReduceSum(divisor, {.reduce_all = true}, where);
    step->gradient = ops::ElementwiseDiv(step->gradient, divisor, {}, where);
  }
}

}  // namespace

void ClipGradients(std::vector<Step>& steps, const Clip& clip, SourceLocation where) {
  std::vector<Step*> clipped;
  for (Step& step : steps) {
    if (step.clip) clipped.push_back(&step);
  }
  if (const auto* global = std::get_if<ClipByGlobalNorm>(&clip); global && !clipped.empty()) {
    return LimitNorm(clipped, global->max_norm, where);
  }
  for (Step* step : clipped) {
    if (const auto* own = std::get_if<ClipByNorm>(&clip)) {
      LimitNorm({step}, own->max_norm, where);
    } else if (const auto* range = std::get_if<ClipByValue>(&clip)) {
      ProgramBuilder& builder = *step->parameter.builder();
      if (!(range->min <= range->max)) {
        builder.Fail(Invalid("gradients are clipped to a min of ", range->min, " and a max of ",
                             range->max, ", but the min must not be greater"),
                     where);
      }
      const DeviceGuard guard(builder, step->device);
      step->gradient = ops::Clip(step->gradient, {.min = range->min, .max = range->max}, where);
    }
  }
}

}  // namespace lode::optimizer::internal
