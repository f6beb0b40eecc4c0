#include "ops/sequence/kernels/pool.h"

#include "ops/cuda/context.h"
#include "ops/nn/kernels/embedding.h"

namespace lode::kernels {
namespace {

// As many features as fit in a kernel's arguments.
struct FeatureGroup {
  static constexpr int kMost = 64;

  void Add(const PooledFeature& feature, int64_t first_column) {
    widest = std::max(widest, feature.columns());
    first_columns[count] = first_column;
    features[count++] = feature;
  }

  int count = 0;
  int64_t widest = 0;
  PooledFeature features[kMost] = {};
  int64_t first_columns[kMost] = {};
};

absl::Status PoolGroup(const FeatureGroup& group, SequencePoolAttrs attrs, int64_t padding_idx,
                       Operand& pooled, cuda::Context& gpu) {
  const int64_t stride = pooled.row_size();
  auto* out = pooled.as<float>();
  const int64_t sequences = pooled.rows();
  const cuda::FaultReporter faults = gpu.Faults(IdOutsideTable);
  // A warp keeps to one feature, as it reads different arguments one after another.
  return gpu.ForEach(group.count * sequences * group.widest, [=] __device__(int64_t i) {
    const cuda::Division item = cuda::Divide(i, group.widest);
    const auto [index, s] = cuda::Divide(item.quotient, sequences);
    const PooledFeature feature = group.features[index];
    if (item.remainder >= feature.columns()) return;
    const cuda::Division column = cuda::Divide(item.remainder, feature.width);
    const auto value = [&](int64_t row) {
      if (feature.ids == nullptr) return feature.rows[row * feature.width + column.remainder];
      const int64_t id = feature.ids[row * feature.ids_per_row + column.quotient];
      if (IsPaddingId(id, padding_idx) || !faults.InRange(id, row, feature.table_rows)) return 0.0F;
      return feature.rows[id * feature.width + column.remainder];
    };
    out[s * stride + group.first_columns[index] + item.remainder] =
        PoolColumn<float>(attrs, feature.offsets[s], feature.offsets[s + 1], value);
  });
}

}  // namespace

absl::Status RunCuda(const SequencePoolArgs& op, cuda::Context& gpu) {
  FeatureGroup group;
  group.Add(PooledFeature::Of(op.x, nullptr, Side::kDevice), 0);
  return PoolGroup(group, op.attrs, -1, op.out, gpu);
}

absl::Status RunCuda(const PoolFeaturesArgs& op, cuda::Context& gpu) {
  int64_t column = 0;
  for (size_t i = 0; i < op.rows.size();) {
    FeatureGroup group;
    for (; i < op.rows.size() && group.count < FeatureGroup::kMost; ++i) {
      const PooledFeature feature = PooledFeature::Of(op, i, Side::kDevice);
      group.Add(feature, column);
      column += feature.columns();
    }
    LODE_RETURN_IF_ERROR(PoolGroup(group, op.attrs.pool, op.attrs.padding_idx, op.out, gpu));
  }
  return absl::OkStatus();
}

absl::Status RunCuda(const SequenceSoftmaxArgs& op, cuda::Context& gpu) {
  const int64_t* offsets = op.x.DeviceInnermost();
  const auto* x = op.x.as<float>();
  auto* out = op.out.as<float>();
  return gpu.ForEachByWarp(op.x.lod.sequences(), [=] __device__(int64_t s, int lane) {
    const int64_t begin = offsets[s] + lane;
    const int64_t end = offsets[s + 1];
    float largest = -INFINITY;
    for (int64_t i = begin; i < end; i += cuda::kWarpSize) largest = std::fmax(largest, x[i]);
    largest = cuda::WarpMax(largest);
    float sum = 0;
    for (int64_t i = begin; i < end; i += cuda::kWarpSize) sum += std::exp(x[i] - largest);
    sum = cuda::WarpSum(sum);
    for (int64_t i = begin; i < end; i += cuda::kWarpSize) out[i] = std::exp(x[i] - largest) / sum;
  });
}

absl::Status RunCuda(const SequencePoolBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const SequencePoolType type = op.attrs.pooltype;
  const int64_t* offsets = op.x.DeviceInnermost();
  const int64_t width = op.x.row_size();
  const auto* x = op.x.as<float>();
  const auto* d_out = op.d_out.as<float>();
  auto* d_x = op.d_x->as<float>();
  return gpu.ForEach(op.d_out.numel(), [=] __device__(int64_t i) {
    const auto [s, column] = cuda::Divide(i, width);
    UnpoolColumn(type, offsets[s], offsets[s + 1], width, x + column, d_out[i], d_x + column);
  });
}

absl::Status RunCuda(const SequenceSoftmaxBackwardArgs& op, cuda::Context& gpu) {
  if (op.d_x == nullptr) return absl::OkStatus();
  const int64_t* offsets = op.x.DeviceInnermost();
  const auto* out = op.out.as<float>();
  const auto* d_out = op.d_out.as<float>();
  auto* d_x = op.d_x->as<float>();
  return gpu.ForEachByWarp(op.x.lod.sequences(), [=] __device__(int64_t s, int lane) {
    const int64_t begin = offsets[s] + lane;
    const int64_t end = offsets[s + 1];
    float mean = 0;
    for (int64_t i = begin; i < end; i += cuda::kWarpSize) mean += out[i] * d_out[i];
    mean = cuda::WarpSum(mean);
    for (int64_t i = begin; i < end; i += cuda::kWarpSize) d_x[i] = out[i] * (d_out[i] - mean);
  });
}

}  // namespace lode::kernels
