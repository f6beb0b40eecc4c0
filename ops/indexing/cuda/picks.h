// Following a GatherMap on the GPU.
#pragma once

#include "ops/cuda/context.h"
#include "ops/indexing/kernels/gather_map.h"

namespace lode::kernels {

// Where run number `pick` starts in the tensor. If its index is bad, reports that and gives -1.
__device__ inline int64_t OffsetOfPick(const GatherMap& map, int64_t pick,
                                       const cuda::FaultReporter& faults) {
  int64_t offset = 0;
  int64_t position = 0;
  for (int axis = map.rank - 1; axis >= 0; --axis) {
    const auto [outer, along] = cuda::Divide(pick, map.axes[axis].size);
    offset += along * map.axes[axis].tensor_stride;
    position += along * map.axes[axis].index_stride;
    pick = outer;
  }
  for (int level = 0; level < map.depth; ++level) {
    const int64_t value = map.IndexAt(position + level);
    const auto [limit, stride] = map.coordinates[level];
    if (value < -limit || value >= limit) {
      faults.Report(value, position + level, limit);
      return -1;
    }
    offset += (value < 0 ? value + limit : value) * stride;
  }
  return offset;
}

// As GatherByMap and GatherByMapBackward.
absl::Status GatherOnGpu(const GatherMap& map, const Operand& tensor, Operand& picked,
                         cuda::Context& gpu);
absl::Status GatherBackwardOnGpu(const GatherMap& map, const Operand& d_picked, Operand* d_tensor,
                                 Scratch& scratch, cuda::Context& gpu);

}  // namespace lode::kernels
