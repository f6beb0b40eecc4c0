#include "ops/sequence/kernels/pool.h"

#include <numeric>

namespace lode::kernels {

absl::Status RunCpu(const SequencePoolBackwardArgs& op) {
  if (op.d_x == nullptr || op.x.numel() == 0) return absl::OkStatus();
  const absl::Span<const int64_t> offsets = op.x.lod.innermost();
  const int64_t width = op.x.row_size();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    for (int64_t s = 0; s < op.d_out.rows(); ++s) {
      for (int64_t i = 0; i < width; ++i) {
        UnpoolColumn(op.attrs.pooltype, offsets[s], offsets[s + 1], width, op.x.as<T>() + i,
                     op.d_out.as<T>()[s * width + i], op.d_x->as<T>() + i);
      }
    }
  });
  return absl::OkStatus();
}

absl::Status RunTuned(const SequencePoolBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  simd::UnpoolRows({.kind = TunedPoolKind(op.attrs.pooltype),
                    .offsets = op.x.lod.innermost().data(),
                    .sequences = op.d_out.rows(),
                    .rows = op.x.as<float>(),
                    .width = op.x.row_size(),
                    .out_stride = op.x.row_size()},
                   op.d_out.as<float>(), op.d_x->as<float>());
  return absl::OkStatus();
}

absl::Status RunCpu(const SequenceSoftmaxBackwardArgs& op) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const absl::Span<const int64_t> offsets = op.x.lod.innermost();
  VisitFloat(op.x.dtype, [&]<class T>(T) {
    const T* out = op.out.as<T>();
    const T* d_out = op.d_out.as<T>();
    for (size_t s = 0; s + 1 < offsets.size(); ++s) {
      const int64_t begin = offsets[s];
      const int64_t end = offsets[s + 1];
      const auto mean =
          static_cast<T>(std::inner_product(out + begin, out + end, d_out + begin, 0.0));
      for (int64_t i = begin; i < end; ++i) op.d_x->as<T>()[i] = out[i] * (d_out[i] - mean);
    }
  });
  return absl::OkStatus();
}

}  // namespace lode::kernels
