#include "ops/elementwise/cuda/epilogue.h"

#include "ops/elementwise/cuda/elementwise.h"

namespace lode::kernels {
namespace {

template <int kLanes>
absl::Status ApplyEpilogueInLanes(const GpuEpilogue& epilogue, float* sums, int64_t count,
                                  int64_t columns, cuda::Context& gpu) {
  return gpu.ForEach(count / kLanes, [=] __device__(int64_t pack) {
    const int64_t i = pack * kLanes;
    const int64_t column = cuda::Divide(i, columns).remainder;
    epilogue.Apply(cuda::Floats<kLanes>::Load(sums + i), column, i).Store(sums + i);
  });
}

}  // namespace

absl::Status ApplyEpilogue(const GpuEpilogue& epilogue, float* sums, int64_t count, int64_t columns,
                           cuda::Context& gpu) {
  if (epilogue.does_nothing()) return absl::OkStatus();
  return columns % 4 == 0 && epilogue.aligned() && cuda::Aligned16(sums)
             ? ApplyEpilogueInLanes<4>(epilogue, sums, count, columns, gpu)
             : ApplyEpilogueInLanes<1>(epilogue, sums, count, columns, gpu);
}

absl::Status ApplyEpilogue(const GpuEpilogue& epilogue, const float* sums, const Broadcast& pairs,
                           int64_t columns, float* out, cuda::Context& gpu) {
  return gpu.ForEach(pairs.count, [=] __device__(int64_t i) {
    const Broadcast::Offsets at = PairAt(pairs, i);
    const int64_t column = cuda::Divide(at.x, columns).remainder;
    epilogue.Apply(cuda::Floats<1>::Load(sums + at.x), column, at.y).Store(out + i);
  });
}

}  // namespace lode::kernels
