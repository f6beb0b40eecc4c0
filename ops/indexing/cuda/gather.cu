#include "ops/cuda/context.h"
#include "ops/indexing/kernels/gather_map.h"
#include "ops/shape/cuda/units.h"

namespace lode::kernels {
namespace {

template <class T>
absl::Status GatherInUnits(const GatherMap& map, const Operand& tensor, Operand& picked,
                           cuda::Context& gpu) {
  const int64_t element_size = SizeOf(tensor.dtype);
  const int64_t per_run = map.run * element_size / sizeof(T);
  const auto* from = tensor.as<std::byte>();
  T* to = picked.as<T>();
  const cuda::FaultReporter faults = gpu.Faults(DescribeBadPick);
  return gpu.ForEach(map.count() * per_run, [=] __device__(int64_t i) {
    auto [rest, unit] = cuda::Divide(i, per_run);
    int64_t offset = 0;
    int64_t position = 0;
    for (int axis = map.rank - 1; axis >= 0; --axis) {
      const auto [outer, along] = cuda::Divide(rest, map.axes[axis].size);
      offset += along * map.axes[axis].tensor_stride;
      position += along * map.axes[axis].index_stride;
      rest = outer;
    }
    for (int level = 0; level < map.depth; ++level) {
      const int64_t value = map.IndexAt(position + level);
      const auto [limit, stride] = map.coordinates[level];
      if (value < -limit || value >= limit) {
        faults.Report(value, position + level, limit);
        to[i] = T{};
        return;
      }
      offset += (value < 0 ? value + limit : value) * stride;
    }
    to[i] = reinterpret_cast<const T*>(from + offset * element_size)[unit];
  });
}

absl::Status GatherOnGpu(const GatherMap& map, const Operand& tensor, Operand& picked,
                         cuda::Context& gpu) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(tensor.data) |
                        reinterpret_cast<uintptr_t>(picked.data) | map.run * SizeOf(tensor.dtype);
  return VisitWidest(
      bits, [&](auto unit) { return GatherInUnits<decltype(unit)>(map, tensor, picked, gpu); });
}

}  // namespace

absl::Status RunCuda(const AxisGatherArgs& op, cuda::Context& gpu) {
  return GatherOnGpu(GatherMapOf(op), op.x, op.out, gpu);
}

absl::Status RunCuda(const GatherNdArgs& op, cuda::Context& gpu) {
  return GatherOnGpu(GatherMapOf(op), op.x, op.out, gpu);
}

absl::Status RunCuda(const TakeAlongAxisArgs& op, cuda::Context& gpu) {
  return GatherOnGpu(GatherMapOf(op), op.input, op.result, gpu);
}

}  // namespace lode::kernels
