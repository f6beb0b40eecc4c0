// What a CUDA kernel's host function, RunCuda, works with. docs/contributing/cuda-kernels.md shows
// its use.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "framework/base/status.h"
#include "framework/device/backend.h"
#include "ops/cuda/blas.h"
#include "ops/cuda/fault.h"
#include "ops/cuda/intrinsics.h"
#include "ops/cuda/runtime.h"

namespace lode::cuda {

class Device;

// Any kernel can have this many threads in a block. One that has more needs __launch_bounds__, or
// it may be compiled to more registers than there are.
inline constexpr int kBlockThreads = 256;

struct Grid {
  int64_t blocks;  // With none, nothing is launched.
  int threads = kBlockThreads;
  size_t shared_bytes = 0;  // For SharedMemory.
};

template <class Body>
__global__ void ForEachKernel(int64_t count, Body body) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) body(i);
}

template <class Body>
__global__ void ForEachByWarpKernel(int64_t count, Body body) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x / kWarpSize;
  const int64_t first = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / kWarpSize;
  for (int64_t i = first; i < count; i += step) body(i, static_cast<int>(threadIdx.x % kWarpSize));
}

// Queues work on one stream, whose GPU is current. Nothing here waits for the GPU, and all of it
// accepts sizes of 0.
class Context {
 public:
  Context(Device& device, cudaStream_t stream, FaultRecord* fault)
      : device_(device), stream_(stream), fault_(fault), blas_(device, stream) {}

  // The one place where kernels start.
  template <class... Params>
  absl::Status Launch(void (*kernel)(Params...), const Grid& grid,
                      std::type_identity_t<Params>... arguments) {
    if (grid.blocks == 0) return absl::OkStatus();
    LODE_RETURN_IF_ERROR(Prepare(reinterpret_cast<const void*>(kernel), grid));
    void* pointers[] = {&arguments...};
#ifdef __CUDACC__
    // Older toolkits have no overload that takes a pointer to a function.
    const auto* entry = reinterpret_cast<const void*>(kernel);
#else
    const auto entry = kernel;  // The emulator needs the types of the arguments.
#endif
    return Check(cudaLaunchKernel(entry, dim3(grid.blocks), dim3(grid.threads), pointers,
                                  grid.shared_bytes, stream_),
                 "launch a kernel");
  }

  // Calls the device function body(i) for each i in [0, count), in no order.
  template <class Body>
  absl::Status ForEach(int64_t count, const Body& body) {
    return Launch(ForEachKernel<Body>, GridFor(count), count, body);
  }

  // Calls body(i, lane) in all the lanes of one warp for each i, so the body may shuffle.
  template <class Body>
  absl::Status ForEachByWarp(int64_t count, const Body& body) {
    return Launch(ForEachByWarpKernel<Body>, GridFor(count * kWarpSize), count, body);
  }

  // For threads that share nothing beyond their warp. Blocks shrink until each multiprocessor has
  // one. The kernel strides.
  Grid GridFor(int64_t threads) const {
    const int64_t warps =
        std::clamp<int64_t>(threads / kWarpSize / multiprocessors(), 1, kBlockThreads / kWarpSize);
    return {BlocksFor(threads, warps * kWarpSize), static_cast<int>(warps * kWarpSize)};
  }

  // Enough blocks for the items, or to keep the GPU full if that takes fewer. The kernel strides.
  int64_t BlocksFor(int64_t items, int64_t items_per_block) const {
    return std::min(DivideUp(items, items_per_block), int64_t{multiprocessors()} * 32);
  }

  // Within device memory. Does nothing if `to` is `from`, as for an op that runs in place.
  absl::Status Copy(void* to, const void* from, size_t bytes);
  absl::Status Zero(void* to, size_t bytes);
  absl::Status Multiply(const Product& product);

  // For a kernel that may meet bad data.
  FaultReporter Faults(DescribeFault describe);

  int multiprocessors() const;
  size_t max_shared_bytes() const;  // Of one block; at least 64 KiB.

  // These two are for the stream.
  void set_tag(int tag) { tag_ = tag; }
  std::optional<KernelFault> TakeFault();

 private:
  absl::Status Prepare(const void* kernel, const Grid& grid) const;

  Device& device_;
  cudaStream_t stream_;
  FaultRecord* fault_;
  std::vector<DescribeFault> describers_;  // By FaultRecord::code.
  int tag_ = 0;
  Blas blas_;
};

}  // namespace lode::cuda
