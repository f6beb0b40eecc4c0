// Stands in for the part of the CUDA runtime and of CUDA C++ that the plug-in uses.
//
// `__shared__` is missing on purpose: kernels use cuda::SharedMemory, whose bytes can be bounded
// and filled with garbage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are CUDA's.
#pragma GCC visibility push(default)

#define CUDART_VERSION 13000

#define __host__
#define __device__
#define __global__
#define __launch_bounds__(...)

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  // NOLINTNEXTLINE(google-explicit-constructor): as in CUDA.
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};

struct alignas(16) float4 {
  float x, y, z, w;
};

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorStubLibrary = 34,
  cudaErrorInsufficientDriver = 35,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorECCUncorrectable = 214,
  cudaErrorUnsupportedPtxVersion = 222,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchTimeout = 702,
  cudaErrorAssert = 710,
  cudaErrorHardwareStackError = 714,
  cudaErrorIllegalInstruction = 715,
  cudaErrorMisalignedAddress = 716,
  cudaErrorInvalidAddressSpace = 717,
  cudaErrorInvalidPc = 718,
  cudaErrorLaunchFailure = 719,
  cudaErrorUnknown = 999,
};

enum cudaDeviceAttr {
  cudaDevAttrMultiProcessorCount = 16,
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
  cudaDevAttrMaxSharedMemoryPerBlockOptin = 97,
};

enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8 };
enum cudaMemcpyKind { cudaMemcpyDefault = 4 };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice };

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};

struct cudaFuncAttributes {};

inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned cudaEventDisableTiming = 2;
inline constexpr unsigned cudaHostAllocPortable = 1;
inline constexpr unsigned cudaEnableDefault = 0;

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;

extern "C" {

cudaError_t cudaGetLastError();
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned version,
                                             unsigned long long flags, void* result);

cudaError_t cudaMalloc(void** block, size_t bytes);
cudaError_t cudaFree(void* block);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMallocHost(void** block, size_t bytes);
cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned flags);
cudaError_t cudaFreeHost(void* block);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel);
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value);
}

namespace lode::emulator {

struct KernelLaunch {
  const void* kernel;
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  std::function<void()> run_thread;
  // The arguments with their padding cleared, to be searched for pointers that a GPU cannot follow.
  const void* arguments;
  size_t argument_bytes;
};

cudaError_t Launch(KernelLaunch launch, cudaStream_t stream);

template <class... Params, size_t... kIndex>
std::tuple<Params...> CopyArguments(void** arguments, std::index_sequence<kIndex...> /*indices*/) {
  return {*static_cast<Params*>(arguments[kIndex])...};
}

// These are for the thread of a kernel that is running.
void* BlockSharedMemory();
// Meets the other 31 lanes of the warp, and returns the bits that lane `source` brought.
uint64_t ExchangeInWarp(unsigned mask, uint64_t bits, unsigned source);

}  // namespace lode::emulator

template <class... Params>
cudaError_t cudaLaunchKernel(void (*kernel)(Params...), dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  static_assert((std::is_trivially_copyable_v<Params> && ...), "arguments are copied as bytes");
  static_assert((sizeof(Params) + ... + 0) <= 4096, "a kernel takes 4 KiB of arguments at most");
  auto values =
      lode::emulator::CopyArguments<Params...>(arguments, std::index_sequence_for<Params...>());
  alignas(8) std::byte bytes[(sizeof(Params) + ... + 8) + 8 * sizeof...(Params)] = {};
  size_t used = 0;
#if __has_builtin(__builtin_clear_padding)
  [[maybe_unused]] const auto append = [&](auto value) {
    __builtin_clear_padding(&value);
    std::memcpy(bytes + used, &value, sizeof value);
    used += (sizeof value + 7) / 8 * 8;
  };
  std::apply([&](const auto&... value) { (append(value), ...); }, values);
#endif
  return lode::emulator::Launch({reinterpret_cast<const void*>(kernel), grid, block, shared_bytes,
                                 [kernel, values] { std::apply(kernel, values); }, bytes, used},
                                stream);
}

// Every thread of the block must come, and every lane of the warp for the next three.
void __syncthreads();

inline void __syncwarp() { lode::emulator::ExchangeInWarp(~0U, 0, 0); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) >= 4);
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = lode::emulator::ExchangeInWarp(mask, bits, lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask) {
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  return __shfl_sync(mask, value, static_cast<int>(thread) ^ lane_mask);
}

// One thread runs at a time, so these need no care.
inline void __threadfence_system() {}

inline int atomicCAS(int* address, int expected, int value) {
  return *address == expected ? std::exchange(*address, value) : *address;
}

#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
