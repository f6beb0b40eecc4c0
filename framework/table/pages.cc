#include "framework/table/pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "framework/device/memory.h"

namespace lode::internal {
namespace {

constexpr size_t kSmallPages = 64 << 10;  // A multiple of the page size of every system.
constexpr size_t kHugePage = 2 << 20;

// Huge pages stay whole only if they move to an address that is a multiple of their size.
void* ReserveAligned(size_t bytes) {
  void* room = mmap(nullptr, bytes + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(room);
  const size_t skipped = RoundUp(address, kHugePage) - address;
  std::byte* start = static_cast<std::byte*>(room) + skipped;
  if (skipped > 0) munmap(room, skipped);
  munmap(start + bytes, kHugePage - skipped);
  return start;
}

}  // namespace

Pages::~Pages() {
  if (start_ != nullptr) munmap(start_, size_);
}

void Pages::Grow(size_t bytes) {
  if (bytes <= size_) return;
  bytes = std::max(bytes, size_ + size_ / 4);
  bytes = RoundUp(bytes, bytes < kHugePage ? kSmallPages : kHugePage);
  void* const wanted = ReserveAligned(bytes);
  void* const grown = start_ == nullptr
                          ? mmap(wanted, bytes, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)
                          : mremap(start_, size_, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, wanted);
  // The reserved addresses stay as they are after a failure. The system may have released them
  // already, and given them to another thread.
  if (grown == MAP_FAILED) throw std::bad_alloc();
  madvise(grown, bytes, MADV_HUGEPAGE);
  start_ = grown;
  size_ = bytes;
}

void Pages::CopyFrom(const Pages& other, size_t bytes) {
  Grow(bytes);
  if (bytes > 0) std::memcpy(start_, other.start_, bytes);
}

}  // namespace lode::internal
