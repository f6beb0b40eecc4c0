#include "ops/math/unary.h"

namespace lode::kernels {

absl::Status Infer(const UnaryArgs& op) {
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const UnaryArgs& op) {
  const int64_t count = op.x.numel();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    Visit(op.attrs.kind, [&](auto kind) {
      const T* x = op.x.as<T>();
      T* out = op.out.as<T>();
      for (int64_t i = 0; i < count; ++i) out[i] = Apply(kind, x[i], op.attrs);
    });
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
