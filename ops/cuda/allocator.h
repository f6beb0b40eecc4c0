// The memory of one GPU.
#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "absl/status/statusor.h"

namespace lode::cuda {

// cudaMalloc is slow and cudaFree waits for the whole GPU, so the blocks freed last are kept, up to
// `cache_bytes`, and given out again for requests that they exceed by a quarter at most.
// Thread-safe.
class DeviceAllocator {
 public:
  DeviceAllocator(int device, size_t cache_bytes) : device_(device), cache_bytes_(cache_bytes) {}
  ~DeviceAllocator() { ShrinkCache(0); }

  absl::StatusOr<void*> Allocate(size_t bytes);
  void Free(void* block);
  // The GPU's free memory, and the blocks that are kept.
  absl::StatusOr<size_t> FreeBytes();
  void Trim();

 private:
  struct Cached {
    void* block;
    size_t bytes;
  };

  void* TakeFromCache(size_t bytes);
  // Returns whether it freed anything.
  bool ShrinkCache(size_t bytes);

  const int device_;
  const size_t cache_bytes_;
  std::mutex mutex_;
  std::unordered_map<void*, size_t> sizes_;  // Of the blocks in use.
  std::deque<Cached> cache_;                 // Oldest first.
  size_t cached_bytes_ = 0;
};

}  // namespace lode::cuda
