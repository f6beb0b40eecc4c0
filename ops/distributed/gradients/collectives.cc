#include "ops/distributed/gradients.h"

namespace lode::kernels {

void Differentiate(const AllReduceGradient& op) { op.x.Give(ops::AllReduce(op.out.grad())); }

void Differentiate(const AllToAllGradient& op) {
  op.x.Give(ops::AllToAll(op.out.grad(), {.sent = op.received, .received = op.sent}));
}

}  // namespace lode::kernels
