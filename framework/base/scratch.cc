#include "framework/base/scratch.h"

#include <cstdlib>
#include <limits>
#include <new>

#include "framework/base/sanitizers.h"

namespace lode {
namespace {

std::shared_ptr<std::byte> AllocateHostScratch(size_t bytes) {
  void* block = std::aligned_alloc(Scratch::kAlignment, bytes);
  if (block == nullptr) throw std::bad_alloc();
  return {static_cast<std::byte*>(block), std::free};
}

}  // namespace

Scratch::Scratch() : allocate_(AllocateHostScratch) {}

void* Scratch::TakeBytes(int64_t count, size_t item_size) {
  constexpr size_t kMaxBytes = std::numeric_limits<size_t>::max() / 8;
  if (static_cast<size_t>(count) > kMaxBytes / item_size) throw std::bad_alloc();
  const size_t bytes = (count * item_size + kAlignment - 1) / kAlignment * kAlignment;
  // Never null, even for no bytes, since kernels add offsets to what they take.
  if (used_ + bytes > capacity_ || block_ == nullptr) {
    // The new block also has room for what was taken so far, so that next time it all fits. The
    // extra quarter keeps slowly growing requests from allocating on every call.
    const size_t wanted = used_ + bytes;
    const size_t capacity = wanted + wanted / 4 / kAlignment * kAlignment;
    std::shared_ptr<std::byte> block = allocate_(capacity);
    outgrown_.push_back(std::move(block_));
    block_ = std::move(block);
    capacity_ = capacity;
  }
  internal::Unpoison(block_.get() + used_, count * item_size);
  used_ += bytes;
  return block_.get() + used_ - bytes;
}

}  // namespace lode
