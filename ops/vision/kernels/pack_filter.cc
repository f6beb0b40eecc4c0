// The ops that fold other weights into a filter, and pack it.
#include <algorithm>
#include <cmath>
#include "ops/elementwise/kernels/broadcast.h"
#include "ops/simd/matmul/packed_weights.h"
#include "ops/vision/kernels/conv.h"

namespace lode::kernels {

simd::ConvFilter VectorFilter(const ConvSpec& spec, int64_t height, int64_t width) {
  const auto along = [](const Slide& s) {
    return simd::ConvAxis{s.size, s.stride, s.dilation, s.before};
  };
  return {spec.in_channels,          spec.out_channels, spec.groups,   along(spec.y.Over(height)),
          along(spec.x.Over(width)), spec.transposed,   spec.precision};
}

absl::Status Infer(const PackFilterArgs& op) {
  op.out.dtype = DType::kUInt8;
  op.out.shape = {
      simd::PackedWeights::ByteSize(simd::PackedFilterSize(VectorFilter(op.attrs.spec)))};
  return absl::OkStatus();
}

absl::Status RunCpu(const PackFilterArgs& op) {
  auto& packed = simd::PackedWeights::Create(op.out.data, op.attrs.spec.precision);
  simd::PackFilter(VectorFilter(op.attrs.spec), op.filter.as<float>(), packed.panels(), op.scratch);
  const auto* weights = op.filter.as<float>();
  packed.finite =
      std::all_of(weights, weights + op.filter.numel(), [](float w) { return std::isfinite(w); });
  return absl::OkStatus();
}

absl::Status Infer(const ScaleFilterArgs& op) {
  op.out.shape = op.filter.shape;
  return absl::OkStatus();
}

absl::Status RunCpu(const ScaleFilterArgs& op) {
  const ConvSpec& spec = op.attrs.spec;
  const Shape grouped = {spec.groups, op.filter.shape[0] / spec.groups, op.filter.shape[1],
                         spec.taps()};
  const int other_side = op.attrs.of_inputs == spec.transposed ? 2 : 1;
  const Shape factors = op.scale.numel() == 1 ? Shape{1} : grouped.With(other_side, 1).With(3, 1);
  CombinePairs(simd::Arithmetic::kMultiply, {grouped, factors}, op.filter.as<float>(),
               op.scale.as<float>(), op.out.as<float>());
  return absl::OkStatus();
}

}  // namespace lode::kernels
