#include "ops/autodiff/gradients.h"
#include "ops/creation/gradients.h"
#include "ops/ops.h"

namespace lode::kernels {

void Differentiate(const DiagonalGradient& op) {
  const DiagonalAttrs& a = op.attrs;
  op.input.Give(ops::FillDiagonalTensor(ops::FillAnyLike(op.input), op.out.grad(),
                                        {.offset = a.offset, .dim1 = a.axis1, .dim2 = a.axis2}));
}

void Differentiate(const DiagEmbedGradient& op) {
  const DiagEmbedAttrs& a = op.attrs;
  op.input.Give(
      ops::Diagonal(op.out.grad(), {.offset = a.offset, .axis1 = a.dim1, .axis2 = a.dim2}));
}

void Differentiate(const FillDiagonalTensorGradient& op) {
  const FillDiagonalTensorAttrs& a = op.attrs;
  op.x.Give(ops::FillDiagonalTensor(op.out.grad(), ops::FillAnyLike(op.y),
                                    {.offset = a.offset, .dim1 = a.dim1, .dim2 = a.dim2}));
  op.y.Give(ops::ReshapeLike(
      ops::Diagonal(op.out.grad(), {.offset = a.offset, .axis1 = a.dim1, .axis2 = a.dim2}), op.y));
}

}  // namespace lode::kernels
