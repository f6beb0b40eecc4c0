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

}  // namespace lode::kernels
