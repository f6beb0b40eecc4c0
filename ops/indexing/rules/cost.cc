#include "framework/op/cost.h"
#include "ops/indexing/args.h"

namespace lode::kernels {

double GatheredElements(const CostCall& op) { return op.Elements("Out"); }

}  // namespace lode::kernels
