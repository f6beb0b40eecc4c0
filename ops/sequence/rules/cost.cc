#include "framework/op/cost.h"
#include <cmath>
#include "ops/sequence/args.h"

namespace lode::kernels {

double SequenceConvCost(const CostCall& op) { return op.Vectors("X") * op.Elements("Filter"); }

double SequenceAttentionCost(const CostCall& op) {
  const LoD& queries = op.List("Query")[0]->lod;
  const LoD& keys = op.List("Key")[0]->lod;
  const double columns = op.RowSize("Key") + op.RowSize("Value");
  if (!queries.known() || !keys.known()) return op.Vectors("Query") * columns;
  double pairs = 0;
  for (int64_t s = 1; s <= keys.sequences(); ++s) {
    pairs += 1.0 * (queries.innermost()[s] - queries.innermost()[s - 1]) *
             (keys.innermost()[s] - keys.innermost()[s - 1]);
  }
  return pairs * columns;
}

double PooledRowsTouched(const CostCall& op) {
  if (op.List("Ids").empty()) return INFINITY;
  return op.Elements("Ids") / op.List("Ids").size() * op.RowSize("Rows");
}

}  // namespace lode::kernels
