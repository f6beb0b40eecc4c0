#include "ops/reduce/cuda/partial_sums.h"

namespace lode::kernels {
namespace {

constexpr int kStripColumns = 8;  // One sector of memory.
constexpr int kStripRows = cuda::kBlockThreads / kStripColumns;

// A block for each strip of columns.
__global__ void AddStripsKernel(const float* partial, int64_t parts, int64_t columns, float* sums) {
  auto* by_thread = cuda::SharedMemory<float>();
  const int64_t column = int64_t{blockIdx.x} * kStripColumns + threadIdx.x % kStripColumns;
  float sum = 0;
  for (int64_t part = threadIdx.x / kStripColumns; column < columns && part < parts;
       part += kStripRows) {
    sum += partial[part * columns + column];
  }
  by_thread[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= kStripColumns || column >= columns) return;
  for (int row = 1; row < kStripRows; ++row) sum += by_thread[row * kStripColumns + threadIdx.x];
  sums[column] = sum;
}

}  // namespace

absl::Status AddPartialSums(const float* partial, int64_t parts, int64_t columns, float* sums,
                            cuda::Context& gpu) {
  if (parts > kStripRows) {
    const cuda::Grid grid = {.blocks = cuda::DivideUp(columns, kStripColumns),
                             .shared_bytes = cuda::kBlockThreads * sizeof(float)};
    return gpu.Launch(AddStripsKernel, grid, partial, parts, columns, sums);
  }
  return gpu.ForEach(columns, [=] __device__(int64_t column) {
    float sum = 0;
    for (int64_t part = 0; part < parts; ++part) sum += partial[part * columns + column];
    sums[column] = sum;
  });
}

absl::Status SumColumnsOnGpu(const float* matrix, int64_t rows, int64_t columns, float* sums,
                             Scratch& scratch, cuda::Context& gpu) {
  const auto add = [=] __device__(int64_t column, int64_t first, int64_t step, float* sum) {
    for (int64_t row = first; row < rows; row += step) *sum += matrix[row * columns + column];
  };
  return SumInParts({columns, rows}, add, sums, scratch, gpu);
}

}  // namespace lode::kernels
