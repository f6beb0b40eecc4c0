#include "framework/op/cost.h"
#include "ops/quantization/args.h"

namespace lode::kernels {

double IntegerProductCost(const CostCall& op) {
  return op.Elements("Out") * op.attrs<IntegerProductAttrs>().spec.depth();
}

}  // namespace lode::kernels
