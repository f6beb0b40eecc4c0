#include "framework/op/cost.h"
#include "ops/recurrent/args.h"

namespace lode::kernels {

double RecurrentCost(const CostCall& op) { return op.Vectors("Input") * op.Elements("Weight"); }

double JoinedRecurrentCost(const CostCall& op) {
  return op.Vectors("Hidden") * op.Elements("Weight");
}

double StackedRnnCost(const CostCall& op) {
  return op.Vectors("Input") * op.Elements("WeightList");
}

}  // namespace lode::kernels
