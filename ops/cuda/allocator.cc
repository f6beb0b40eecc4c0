#include "ops/cuda/allocator.h"

#include <algorithm>

#include "framework/base/status.h"
#include "ops/cuda/runtime.h"

namespace lode::cuda {
namespace {

constexpr size_t kMaxCachedBlocks = 1024;  // Bounds the search.

}  // namespace

absl::StatusOr<void*> DeviceAllocator::Allocate(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (void* block = TakeFromCache(bytes)) return block;

  const DeviceScope scope(device_);
  LODE_RETURN_IF_ERROR(scope.status());
  void* block = nullptr;
  const auto allocate = [&] { return Check(cudaMalloc(&block, bytes), "allocate memory"); };
  absl::Status status = allocate();
  if (absl::IsResourceExhausted(status) && ShrinkCache(0)) status = allocate();
  if (absl::IsResourceExhausted(status)) {
    return Error(status.code(), "out of memory on gpu:", device_, " for ", bytes,
                 " bytes; use a smaller batch, or keep large tables on the CPU with a guard");
  }
  LODE_RETURN_IF_ERROR(status);
  sizes_[block] = bytes;
  return block;
}

void DeviceAllocator::Free(void* block) {
  const std::lock_guard lock(mutex_);
  const size_t bytes = sizes_.extract(block).mapped();
  // One that is too large to keep goes first, so that it takes no others with it.
  cache_.insert(bytes > cache_bytes_ ? cache_.begin() : cache_.end(), {block, bytes});
  cached_bytes_ += bytes;
  ShrinkCache(cache_bytes_);
}

absl::StatusOr<size_t> DeviceAllocator::FreeBytes() {
  const std::lock_guard lock(mutex_);
  const DeviceScope scope(device_);
  LODE_RETURN_IF_ERROR(scope.status());
  size_t free = 0;
  size_t total = 0;
  LODE_RETURN_IF_ERROR(Check(cudaMemGetInfo(&free, &total), "tell the free memory"));
  return free + cached_bytes_;
}

void DeviceAllocator::Trim() {
  const std::lock_guard lock(mutex_);
  ShrinkCache(0);
}

void* DeviceAllocator::TakeFromCache(size_t bytes) {
  const auto found = std::find_if(cache_.begin(), cache_.end(), [bytes](const Cached& cached) {
    return cached.bytes >= bytes && cached.bytes - bytes <= bytes / 4;
  });
  if (found == cache_.end()) return nullptr;
  const Cached cached = *found;
  cache_.erase(found);
  cached_bytes_ -= cached.bytes;
  sizes_[cached.block] = cached.bytes;
  return cached.block;
}

bool DeviceAllocator::ShrinkCache(size_t bytes) {
  const size_t blocks = cache_.size();
  while (cached_bytes_ > bytes || cache_.size() > kMaxCachedBlocks) {
    const DeviceScope scope(device_);
    Check(cudaFree(cache_.front().block), "free memory").IgnoreError();
    cached_bytes_ -= cache_.front().bytes;
    cache_.pop_front();
  }
  return cache_.size() < blocks;
}

}  // namespace lode::cuda
