#include "ops/cuda/device.h"

#include <cstdlib>

#include "framework/base/status.h"
#include "ops/cuda/fault.h"
#include "ops/cuda/runtime.h"

namespace lode::cuda {
namespace {

// Compiled like every other kernel, so a GPU that can load it can load them all.
__global__ void ProbeKernel() {}

// 0 makes every block exact and fresh, which is what a memory checker needs.
size_t CacheBytes() {
  const char* megabytes = std::getenv("LODE_CUDA_CACHE_MB");
  return (megabytes != nullptr ? std::strtoull(megabytes, nullptr, 10) : LODE_CUDA_CACHE_MB) << 20;
}

absl::Status CheckKernelsLoad(int index, int architecture) {
  cudaFuncAttributes ignored;
  const cudaError_t error =
      cudaFuncGetAttributes(&ignored, reinterpret_cast<const void*>(&ProbeKernel));
  absl::Status status = Check(error, "load a kernel");
  if (error != cudaErrorNoKernelImageForDevice && error != cudaErrorInvalidDeviceFunction &&
      error != cudaErrorUnsupportedPtxVersion) {
    return status;
  }
  return Error(
      absl::StatusCode::kUnavailable, "gpu:", index, " has architecture sm_", architecture,
      ", but this Lode has code for sm_" LODE_CUDA_ARCHITECTURES,
      error == cudaErrorUnsupportedPtxVersion ? " that the driver is too old to translate" : "",
      "; build it with -DCMAKE_CUDA_ARCHITECTURES=", architecture);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Device::Open(int index) {
  const DeviceScope scope(index);
  LODE_RETURN_IF_ERROR(scope.status());
  const auto read = [index](cudaDeviceAttr attribute, int& value) {
    return Check(cudaDeviceGetAttribute(&value, attribute, index), "describe a GPU");
  };
  int major = 0;
  int minor = 0;
  DeviceLimits limits;
  LODE_RETURN_IF_ERROR(read(cudaDevAttrComputeCapabilityMajor, major));
  LODE_RETURN_IF_ERROR(read(cudaDevAttrComputeCapabilityMinor, minor));
  LODE_RETURN_IF_ERROR(read(cudaDevAttrMultiProcessorCount, limits.multiprocessors));
  LODE_RETURN_IF_ERROR(read(cudaDevAttrMaxSharedMemoryPerBlockOptin, limits.shared_bytes));
  LODE_RETURN_IF_ERROR(CheckKernelsLoad(index, major * 10 + minor));
  return std::make_unique<Device>(index, limits);
}

Device::Device(int index, DeviceLimits limits)
    : index_(index), limits_(limits), allocator_(index, CacheBytes()) {}

absl::StatusOr<FaultRecord*> Device::TakeFaultRecord() {
  const std::lock_guard lock(mutex_);
  if (free_records_.empty()) {
    // With unified addressing, which every supported GPU has, kernels can use this very pointer.
    constexpr size_t kRecords = 64;
    void* page = nullptr;
    LODE_RETURN_IF_ERROR(
        Check(cudaMallocHost(&page, kRecords * sizeof(FaultRecord)), "pin memory"));
    for (size_t i = 0; i < kRecords; ++i) {
      free_records_.push_back(static_cast<FaultRecord*>(page) + i);
    }
  }
  FaultRecord* record = free_records_.back();
  free_records_.pop_back();
  *record = {};
  return record;
}

void Device::ReturnFaultRecord(FaultRecord* record) {
  const std::lock_guard lock(mutex_);
  free_records_.push_back(record);
}

}  // namespace lode::cuda
