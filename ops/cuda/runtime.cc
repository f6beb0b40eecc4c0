#include "ops/cuda/runtime.h"

#include "framework/base/status.h"

namespace lode::cuda {

absl::Status Check(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();
  return Error(error == cudaErrorMemoryAllocation ? absl::StatusCode::kResourceExhausted
                                                  : absl::StatusCode::kInternal,
               "CUDA failed to ", action, ": ", cudaGetErrorString(error));
}

DeviceScope::DeviceScope(int device) {
  int current = 0;
  status_ = Check(cudaGetDevice(&current), "tell the current GPU");
  if (!status_.ok() || current == device) return;
  status_ = Check(cudaSetDevice(device), "select a GPU");
  if (status_.ok()) previous_ = current;
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) Check(cudaSetDevice(previous_), "select a GPU").IgnoreError();
}

}  // namespace lode::cuda
