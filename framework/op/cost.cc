#include "framework/op/cost.h"

#include <algorithm>
#include <cmath>

#include "framework/base/status.h"
#include "framework/op/call.h"

namespace lode {

InputList CostCall::List(std::string_view slot) const {
  if (const int input = def.InputIndex(slot); input >= 0) return call.list(input);
  if (const int out = def.OutputIndex(slot); out >= 0) return call.list(call.first_output + out);
  const int gradient = def.InputIndex(Cat(slot, kGradientSuffix));
  return gradient >= 0 ? call.list(gradient) : InputList();
}

double CostCall::Elements(std::string_view slot) const {
  double elements = 0;
  for (const Operand* operand : List(slot)) elements += operand->numel();
  return elements;
}

OpCost CostOf(const OpDef& def, const OpCall& call) {
  const CostCall op = {def, call};
  OpCost cost;
  if (def.cost.multiply_adds != nullptr) {
    // A backward op has one product for the input's gradient, and one for the weights'.
    const double products =
        def.forward != nullptr ? std::min<size_t>(AllOutputs(def, call).size(), 2) : 1;
    cost.flops = 2 * products * def.cost.multiply_adds(op);
  }
  const double most = def.cost.touched != nullptr ? def.cost.touched(op) : INFINITY;
  for (int slot = 0; slot < std::ssize(def.inputs) + std::ssize(def.outputs); ++slot) {
    if (slot < call.first_output && def.inputs[slot].shape_only) continue;
    for (const Operand* operand : call.list(slot)) {
      cost.bytes += std::min<double>(operand->numel(), most) * SizeOf(operand->dtype);
    }
  }
  return cost;
}

}  // namespace lode
