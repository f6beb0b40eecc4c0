#include "framework/op/cost.h"
#include "ops/linalg/args.h"
#include "ops/linalg/kernels/matmul.h"

namespace lode::kernels {
namespace {

double ProductCost(const CostCall& op, const Shape& x, bool transposed) {
  return op.Elements("Out") * (transposed && x.rank() > 1 ? x[x.rank() - 2] : x.back());
}

}  // namespace

double LinearCost(const CostCall& op) {
  return ProductCost(op, op.shape("X"), /*transposed=*/false);
}

double MatmulCost(const CostCall& op) {
  return ProductCost(op, op.shape("X"), op.attrs<MatmulAttrs>().trans_x);
}

double StridedMatmulCost(const CostCall& op) {
  const auto& attrs = op.attrs<StridedMatmulAttrs>();
  return ProductCost(op, Reordered(op.shape("X"), attrs.x_order), attrs.trans_x);
}

double AttentionCost(const CostCall& op) {
  const int64_t keys = Reordered(op.shape("Key"), op.attrs<AttentionAttrs>().key_order).back();
  return (op.Elements("Query") + op.Elements("Out")) * keys;
}

double AttentionOfRowsCost(const CostCall& op) {
  const LoD& queries = op.List("QueryPositions")[0]->lod;
  const LoD& keys = op.List("KeyPositions")[0]->lod;
  double pairs = 0;
  for (size_t i = 1; i < keys[0].size(); ++i)
    pairs += 1.0 * (queries[0][i] - queries[0][i - 1]) * (keys[0][i] - keys[0][i - 1]);
  return pairs * (op.shape("Key").Product(2, 4) + op.shape("Value").Product(2, 4));
}

}  // namespace lode::kernels
