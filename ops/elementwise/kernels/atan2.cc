#include "ops/elementwise/kernels/atan2.h"

#include <type_traits>

namespace lode::kernels {

absl::Status Infer(const Atan2Args& op) {
  if (!IsFloating(op.x1.dtype)) op.out.dtype = DType::kFloat64;
  op.out.ShapeLike(op.x1);
  return CheckShape("X2", op.x2, op.x1.shape);
}

absl::Status RunCpu(const Atan2Args& op) {
  VisitNumber(op.x1.dtype, [&]<class T>(T) {
    using Angle = std::conditional_t<std::is_same_v<T, float>, float, double>;
    MapPairs({op.x1.shape, op.x2.shape}, op.x1.as<T>(), op.x2.as<T>(), op.out.as<Angle>(),
             [](T y, T x) { return std::atan2(y, x); });
  });
  return absl::OkStatus();
}

absl::Status RunCpu(const Atan2BackwardArgs& op) {
  return ChainPairs(GradientsOf(op), Atan2Derivatives{});
}

}  // namespace lode::kernels
