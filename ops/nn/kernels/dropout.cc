#include <atomic>
#include <bit>

#include "framework/base/parallel.h"
#include "ops/elementwise/kernels/one_number.h"
#include "ops/nn/kernels/dropout.h"

namespace lode::kernels {

float DropoutFactor(const DropoutAttrs& attrs) {
  const float kept = 1 - attrs.dropout_prob;
  if (attrs.dropout_implementation == DropoutImplementation::kDowngradeInInfer) {
    return attrs.is_test ? kept : 1;
  }
  return attrs.is_test || kept == 0 ? 1 : 1 / kept;
}

uint64_t DropoutSeed(const DropoutArgs& op) {
  static std::atomic<uint64_t> next_seed = uint64_t{1} << 32;  // Beyond any attribute's.
  if (op.seed != nullptr) return op.seed->IndexAt(0);
  return op.attrs.fix_seed ? op.attrs.fixed_seed : next_seed++;
}

absl::Status Infer(const DropoutArgs& op) {
  LODE_REQUIRE(op.attrs.dropout_prob >= 0 && op.attrs.dropout_prob <= 1, "dropout_prob is ",
               op.attrs.dropout_prob, ", but must be from 0 to 1");
  op.out.ShapeLike(op.x);
  return CheckOneNumber("Seed", op.seed);
}

absl::Status RunCpu(const DropoutArgs& op) {
  const float factor = DropoutFactor(op.attrs);
  const uint64_t seed = op.attrs.is_test ? 0 : DropoutSeed(op);
  const float probability = op.attrs.is_test ? 0 : op.attrs.dropout_prob;
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    using Bits = std::conditional_t<sizeof(T) == sizeof(uint32_t), uint32_t, uint64_t>;
    const T* x = op.x.as<T>();
    T* out = op.out.as<T>();
    ParallelRanges(op.x.numel(), /*cost_per_item=*/16, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        // A mask, since a branch on chance would be mispredicted all the time.
        const Bits kept = -static_cast<Bits>(DropoutKeeps(seed, i, probability));
        out[i] = std::bit_cast<T>(std::bit_cast<Bits>(x[i] * factor) & kept);
      }
    });
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
