#include "framework/op/cost.h"
#include <cmath>
#include "ops/optimizer/args.h"

namespace lode::kernels {

double UpdatedElements(const CostCall& op) {
  return op.List("Rows").empty() ? INFINITY : op.Elements("Grad");
}

}  // namespace lode::kernels
