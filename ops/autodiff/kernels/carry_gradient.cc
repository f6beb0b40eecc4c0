#include <algorithm>
#include <cstring>

#include "ops/autodiff/args.h"

namespace lode::kernels {

absl::Status Infer(const ReshapeLikeArgs& op) {
  LODE_REQUIRE(Compatible(op.x.numel(), op.like.numel()), "input X has shape ", op.x.shape,
               ", but must have as many elements as shape ", op.like.shape);
  op.out.ShapeLike(op.like);
  return absl::OkStatus();
}

absl::Status Infer(const CarryGradientArgs& op) {
  int64_t size = 0;
  for (const Operand* term : op.x) {
    const int64_t count = term->numel();
    LODE_REQUIRE(size == 0 || count == 0 || Compatible(size, count), "one input has ", size,
                 " elements and another ", count, ", but they must agree");
    if (count != 0 && size <= 0) size = count;
  }
  op.out.shape = {size};
  return absl::OkStatus();
}

absl::Status RunCpu(const CarryGradientArgs& op) {
  VisitFloat(op.out.dtype, [&]<class T>(T) {
    T* out = op.out.as<T>();
    bool first = true;
    for (const Operand* term : op.x) {
      const int64_t count = term->numel();
      const T* values = term->as<T>();
      if (count == 0) continue;
      if (std::exchange(first, false)) {
        std::copy_n(values, count, out);
      } else {
        std::transform(out, out + count, values, out, std::plus<>());
      }
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const SettleGradientArgs& op) {
  LODE_REQUIRE(op.x.numel() == 0 || Compatible(op.x.numel(), op.like.numel()), "input X has shape ",
               op.x.shape, ", but must be empty or have as many elements as shape ", op.like.shape);
  op.out.ShapeLike(op.like);
  return absl::OkStatus();
}

absl::Status RunCpu(const SettleGradientArgs& op) {
  if (op.x.numel() > 0) {
    std::memcpy(op.out.data, op.x.data, op.out.byte_size());
  } else {
    std::fill_n(op.out.as<std::byte>(), op.out.byte_size(), std::byte{0});
  }
  return absl::OkStatus();
}

}  // namespace lode::kernels
