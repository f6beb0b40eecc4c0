#include "framework/op/cost.h"
#include <cmath>
#include "ops/sequence/args.h"

namespace lode::kernels {

double SequenceConvCost(const CostCall& op) { return op.Vectors("X") * op.Elements("Filter"); }

double PooledRowsTouched(const CostCall& op) {
  if (op.List("Ids").empty()) return INFINITY;
  return op.Elements("Ids") / op.List("Ids").size() * op.RowSize("Rows");
}

}  // namespace lode::kernels
