#include "ops/indexing/cuda/picks.h"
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
    const auto [pick, unit] = cuda::Divide(i, per_run);
    const int64_t offset = OffsetOfPick(map, pick, faults);
    to[i] = offset < 0 ? T{} : reinterpret_cast<const T*>(from + offset * element_size)[unit];
  });
}

}  // namespace

absl::Status GatherOnGpu(const GatherMap& map, const Operand& tensor, Operand& picked,
                         cuda::Context& gpu) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(tensor.data) |
                        reinterpret_cast<uintptr_t>(picked.data) | map.run * SizeOf(tensor.dtype);
  return VisitWidest(
      bits, [&](auto unit) { return GatherInUnits<decltype(unit)>(map, tensor, picked, gpu); });
}

absl::Status RunCuda(const AxisGatherArgs& op, cuda::Context& gpu) {
  return GatherOnGpu(GatherMapOf(op), op.x, op.out, gpu);
}

absl::Status RunCuda(const GatherNdArgs& op, cuda::Context& gpu) {
  return GatherOnGpu(GatherMapOf(op), op.x, op.out, gpu);
}

absl::Status RunCuda(const TakeAlongAxisArgs& op, cuda::Context& gpu) {
  return GatherOnGpu(GatherMapOf(op), op.input, op.result, gpu);
}

absl::Status RunCuda(const AxisGatherBackwardArgs& op, cuda::Context& gpu) {
  const int axis = WrapAxis(op.attrs.axis, op.x.rank());
  return GatherBackwardOnGpu(GatherMap::AlongAxis(op.x.shape, op.index, axis), op.d_out, op.d_x,
                             op.scratch, gpu);
}

absl::Status RunCuda(const GatherNdBackwardArgs& op, cuda::Context& gpu) {
  return GatherBackwardOnGpu(GatherMap::LeadingCoordinates(op.x.shape, op.index), op.d_out, op.d_x,
                             op.scratch, gpu);
}

absl::Status RunCuda(const TakeAlongAxisBackwardArgs& op, cuda::Context& gpu) {
  const int axis = WrapAxis(op.attrs.axis, op.input.rank());
  return GatherBackwardOnGpu(GatherMap::ElementsAlongAxis(op.input.shape, op.index, axis),
                             op.d_result, op.d_input, op.scratch, gpu);
}

}  // namespace lode::kernels
