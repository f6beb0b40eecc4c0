#include "ops/autodiff/gradients.h"
#include "ops/distributed/gradients.h"

namespace lode::kernels {

void Differentiate(const AllReduceGradient& op) { op.x.Give(ops::AllReduce(op.out.grad())); }

// Every rank has used all the rows, and so has a part of the gradient of each.
void Differentiate(const AllGatherGradient& op) {
  op.x.Give(ops::ReshapeLike(ops::OwnRows(ops::AllReduce(op.out.grad()), op.shapes, op.x), op.x));
}

void Differentiate(const AllToAllGradient& op) {
  op.x.Give(ops::AllToAll(op.out.grad(), {.sent = op.received, .received = op.sent}));
}

}  // namespace lode::kernels
