#include "ops/vision/kernels/channel_ops.h"

#include "framework/base/parallel.h"
#include "ops/simd/arrays/elementwise.h"

namespace lode::kernels {

absl::Status Infer(const PermuteShapeArgs& op) {
  op.out.shape = {};
  for (const int64_t axis : op.attrs.axis)
    op.out.shape.Append(op.x.shape[WrapAxis(axis, op.x.rank())]);
  return absl::OkStatus();
}

absl::Status Infer(const ShuffleGroupsArgs& op) {
  const Shape& like = op.like.shape;
  op.out.shape = {like[0], like[2], like[3], like[1]};
  return absl::OkStatus();
}

absl::Status RunCpu(const ShuffleGroupsArgs& op) {
  const GroupShuffle shuffle(op);
  const auto* x = op.x.as<float>();
  auto* out = op.out.as<float>();
  if (op.out.numel() == 0 || !shuffle.within_pixels()) {
    shuffle.out.ForEach([&](const Position& p, int64_t i) { out[i] = x[shuffle.Source(p)]; });
    return absl::OkStatus();
  }
  const int64_t channels = shuffle.in.channels;
  auto* sources = op.scratch.Take<int64_t>(channels);
  for (int64_t c = 0; c < channels; ++c) sources[c] = shuffle.SourceChannel(c);
  ParallelRanges(op.x.numel() / channels, 4 * channels, [=](int64_t begin, int64_t end) {
    for (int64_t at = begin * channels; at < end * channels; at += channels) {
      for (int64_t c = 0; c < channels; ++c) out[at + c] = x[at + sources[c]];
    }
  });
  return absl::OkStatus();
}

absl::Status Infer(const ScaleChannelsArgs& op) {
  LODE_REQUIRE(Compatible(op.x.shape.back(), op.scale.numel()), "the input has ", op.x.shape.back(),
               " channels, but the weights are for ", op.scale.numel());
  op.out.ShapeLike(op.x);
  return absl::OkStatus();
}

absl::Status RunCpu(const ScaleChannelsArgs& op) {
  if (op.out.numel() == 0) return absl::OkStatus();
  simd::ScaleChannels(op.x.as<float>(),
                      {op.offset.as<float>(), op.scale.as<float>(), op.shift.as<float>()},
                      op.out.as<float>(), op.x.shape.Product(0, op.x.rank() - 1), op.x.shape.back(),
                      op.attrs.activation);
  return absl::OkStatus();
}

}  // namespace lode::kernels
