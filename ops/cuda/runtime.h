// What every caller of the CUDA runtime needs: errors as statuses, and the current GPU.
#pragma once

#include <cuda_runtime.h>

#include <string_view>

#include "absl/status/status.h"

namespace lode::cuda {

// `action` completes "CUDA failed to ...". Also clears the thread's last error, so that nobody
// takes it for that of a later call.
absl::Status Check(cudaError_t error, std::string_view action);

// Makes a GPU current for this thread, and then puts back the one that was, since other libraries
// in the process share that setting. If nobody has opened that one it is not put back, as choosing
// a GPU opens it, at a cost of some hundred megabytes of its memory.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
  int previous_ = -1;  // If it was another.
};

}  // namespace lode::cuda
