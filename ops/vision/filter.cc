// The ops that fold other weights into a filter, and pack it.
#include "ops/vision/conv.h"

namespace lode::kernels {
namespace {

// Calls visit(plane, input channel, output channel) for each plane of a filter, in order.
template <class Visitor>
void ForEachFilterPlane(const ConvSpec& spec, const Visitor& visit) {
  const int64_t outer = (spec.transposed ? spec.in_channels : spec.out_channels) / spec.groups;
  const int64_t inner = (spec.transposed ? spec.out_channels : spec.in_channels) / spec.groups;
  int64_t plane = 0;
  for (int64_t a = 0; a < spec.groups * outer; ++a) {
    const int64_t first = a / outer * inner;
    for (int64_t b = first; b < first + inner; ++b) {
      visit(plane++, spec.transposed ? a : b, spec.transposed ? b : a);
    }
  }
}

}  // namespace

simd::ConvFilter VectorFilter(const ConvSpec& spec, int64_t height, int64_t width) {
  const auto along = [](const Slide& s) {
    return simd::ConvAxis{s.size, s.stride, s.dilation, s.before};
  };
  return {spec.in_channels,           spec.out_channels,         spec.groups,
          along(spec.y.Over(height)), along(spec.x.Over(width)), spec.transposed};
}

absl::Status Infer(const PackFilterArgs& op) {
  op.out.shape = {simd::PackedFilterSize(VectorFilter(op.attrs.spec))};
  return absl::OkStatus();
}

absl::Status RunCpu(const PackFilterArgs& op) {
  simd::PackFilter(VectorFilter(op.attrs.spec), op.filter.as<float>(), op.out.as<float>(),
                   op.scratch);
  return absl::OkStatus();
}

absl::Status Infer(const ScaleFilterArgs& op) {
  op.out.shape = op.filter.shape;
  return absl::OkStatus();
}

absl::Status RunCpu(const ScaleFilterArgs& op) {
  const int64_t taps = op.attrs.spec.taps();
  const int64_t step = op.scale.numel() == 1 ? 0 : 1;
  const auto* filter = op.filter.as<float>();
  const auto* scale = op.scale.as<float>();
  auto* out = op.out.as<float>();
  ForEachFilterPlane(op.attrs.spec, [&](int64_t plane, int64_t input, int64_t output) {
    const float factor = scale[(op.attrs.of_inputs ? input : output) * step];
    for (int64_t i = plane * taps; i < (plane + 1) * taps; ++i) out[i] = filter[i] * factor;
  });
  return absl::OkStatus();
}

absl::Status Infer(const FilterResponseArgs& op) {
  op.out.shape = {op.attrs.spec.out_channels};
  return absl::OkStatus();
}

absl::Status RunCpu(const FilterResponseArgs& op) {
  const ConvSpec& spec = op.attrs.spec;
  const int64_t step = op.pixel.numel() == 1 ? 0 : 1;
  const auto* filter = op.filter.as<float>();
  auto* sums = op.scratch.Take<double>(spec.out_channels);
  std::fill_n(sums, spec.out_channels, 0.0);
  ForEachFilterPlane(spec, [&](int64_t plane, int64_t input, int64_t output) {
    const double value = op.pixel.as<float>()[input * step];
    for (int64_t tap = 0; tap < spec.taps(); ++tap) {
      sums[output] += value * filter[plane * spec.taps() + tap];
    }
  });
  std::copy_n(sums, spec.out_channels, op.out.as<float>());
  return absl::OkStatus();
}

}  // namespace lode::kernels
