// One GPU that the plug-in has code for.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "ops/cuda/allocator.h"
#include "ops/cuda/blas.h"

namespace lode::cuda {

struct FaultRecord;

struct DeviceLimits {
  int multiprocessors = 0;
  int shared_bytes = 0;  // The most that one block can have.
};

// Thread-safe.
class Device {
 public:
  static absl::StatusOr<std::unique_ptr<Device>> Open(int index);
  Device(int index, DeviceLimits limits);

  int index() const { return index_; }
  const DeviceLimits& limits() const { return limits_; }
  DeviceAllocator& allocator() { return allocator_; }
  SharedCublas& cublas() { return cublas_; }

  // Records are pinned a page at a time, and never unpinned. This GPU must be current.
  absl::StatusOr<FaultRecord*> TakeFaultRecord();
  void ReturnFaultRecord(FaultRecord* record);

 private:
  const int index_;
  const DeviceLimits limits_;
  DeviceAllocator allocator_;
  SharedCublas cublas_;
  std::mutex mutex_;
  std::vector<FaultRecord*> free_records_;
};

}  // namespace lode::cuda
