#include "ops/autodiff/gradients.h"
#include "ops/ops.h"
#include "ops/shape/gradients.h"

namespace lode::kernels {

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

}  // namespace lode::kernels
