// The gradients that need no kernel of their own.
#include "ops/autodiff/gradients.h"
#include "ops/ops.h"
#include "ops/shape/gradients.h"

namespace lode::kernels {
namespace {

// For an input that holds one number, perhaps of another dtype than the result's.
void GiveSum(const ForwardInput& number, const Var& terms) {
  if (!number.wanted()) return;
  const Var sum = ops::ReduceSum(terms, {.reduce_all = true});
  number.Give(ops::ReshapeLike(ops::Cast(sum, number.dtype()), number));
}

}  // namespace

// A transposition, rather than a backward op, can be folded into a product.
void Differentiate(const TransposeGradient& op) {
  const int rank = static_cast<int>(op.attrs.axis.size());
  std::vector<int64_t> inverse(rank);
  for (int i = 0; i < rank; ++i) {
    const absl::StatusOr<int> axis = CheckAxis(op.attrs.axis[i], rank);
    if (!axis.ok()) return op.call.Refuse("unless `axis` names each axis once");
    inverse[*axis] = i;
  }
  op.x.Give(ops::Transpose(op.out.grad(), inverse));
}

void Differentiate(const TrilTriuGradient& op) {
  op.x.Give(ops::TrilTriu(op.out.grad(), {.diagonal = op.attrs.diagonal, .lower = op.attrs.lower}));
}

void Differentiate(const ScatterNdAddGradient& op) {
  op.x.Give(op.out.grad());
  if (op.updates.wanted()) op.updates.Give(ops::GatherNd(op.out.grad(), op.index));
}

void Differentiate(const IndexAddGradient& op) {
  op.x.Give(op.out.grad());
  op.add_value.Give(ops::Gather(op.out.grad(), op.index, {.axis = op.attrs.axis}));
}

// Of equal elements, the first gets it all.
void Differentiate(const UniqueGradient& op) {
  const Var zeros = ops::Reshape(ops::FillAnyLike(op.x), {-1});
  op.x.Give(ops::ReshapeLike(ops::IndexAdd(zeros, op.indices, op.out.grad()), op.x));
}

void Differentiate(const FillConstantGradient& op) { GiveSum(op.value_tensor, op.out.grad()); }

void Differentiate(const RangeGradient& op) {
  const Var positions = ops::Cumsum(ops::FillAnyLike(op.out, {.value = 1}), {.exclusive = true});
  GiveSum(op.start, op.out.grad());
  GiveSum(op.step, ops::ElementwiseMul(op.out.grad(), positions));
}

void Differentiate(const LinspaceGradient& op) {
  const auto share = [&](double of_start, double of_stop) {
    const auto end = [&](double value) {
      return ops::FillConstant(op.call.builder, {1}, {.value = value});
    };
    return ops::ElementwiseMul(op.out.grad(), ops::Linspace(end(of_start), end(of_stop), op.num,
                                                            {.dtype = op.attrs.dtype}));
  };
  GiveSum(op.start, share(1, 0));
  GiveSum(op.stop, share(0, 1));
}

}  // namespace lode::kernels
