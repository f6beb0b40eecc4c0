#include "ops/elementwise/kernels/atan2.h"

#include <type_traits>

namespace lode::kernels {

absl::Status Infer(const Atan2Args& op) {
  if (!IsFloating(op.x1.dtype)) op.out.dtype = DType::kFloat64;
  if (op.x1.rank() >= op.x2.rank()) op.out.lod = op.x1.lod;
  return InferBroadcast(op.x1.shape, op.x2.shape, -1, op.out.shape);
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
