#include "tests/emulator/address_space.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "tests/emulator/misuse.h"

namespace lode::emulator {
namespace {

constexpr uint32_t kGarbage = 0x7FF5A5A5;
constexpr std::byte kMargin{0xFB};
constexpr int kReadWrite = PROT_READ | PROT_WRITE;

size_t PageSize() { return sysconf(_SC_PAGESIZE); }
size_t RoundUpTo(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

GuardedBytes::GuardedBytes(size_t size, size_t alignment)
    : size_(size), page_bytes_(RoundUpTo(size, PageSize())) {
  void* mapping =
      mmap(nullptr, page_bytes_ + 2 * PageSize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Require(mapping != MAP_FAILED, "the host is out of memory");
  pages_ = static_cast<std::byte*>(mapping) + PageSize();
  Require(mprotect(pages_, page_bytes_, kReadWrite) == 0, "the host is out of memory");
  data_ = pages_ + page_bytes_ - RoundUpTo(size, alignment);
  std::fill(pages_, data_, kMargin);
  std::fill(data_ + size_ / 4 * 4, pages_ + page_bytes_, kMargin);
  Scramble();
}

GuardedBytes::~GuardedBytes() { munmap(pages_ - PageSize(), page_bytes_ + 2 * PageSize()); }

void GuardedBytes::Scramble() {
  std::fill_n(reinterpret_cast<uint32_t*>(data_), size_ / 4, kGarbage);
}

bool GuardedBytes::MarginsIntact() const {
  const auto intact = [](std::byte byte) { return byte == kMargin; };
  return std::all_of(pages_, data_, intact) &&
         std::all_of(data_ + size_, pages_ + page_bytes_, intact);
}

void* AddressSpace::Allocate(size_t bytes, int device) {
  const auto block = std::make_shared<Block>(bytes, device);
  if (device != kHost) {
    const int key = KeyOf(device);
    const int result = key >= 0
                           ? pkey_mprotect(block->pages(), block->page_bytes(), kReadWrite, key)
                           : mprotect(block->pages(), block->page_bytes(), PROT_NONE);
    Require(result == 0, "cannot protect device memory");
  }
  blocks_[block->data()] = block;
  return block->data();
}

bool AddressSpace::Free(void* pointer, bool pinned) {
  const auto found = blocks_.find(pointer);
  if (found == blocks_.end() || (found->second->device == kHost) != pinned) return false;
  const Block& block = *found->second;
  const int device = block.device;
  Open(device);
  Require(block.MarginsIntact(), "something wrote outside a block");
  blocks_.erase(found);
  Close(device);
  return true;
}

std::shared_ptr<Block> AddressSpace::Find(const void* pointer) const {
  auto after = blocks_.upper_bound(pointer);
  if (after == blocks_.begin()) return nullptr;
  const std::shared_ptr<Block>& block = (--after)->second;
  return pointer <= block->data() + block->size() ? block : nullptr;
}

int64_t AddressSpace::BytesInUse(int device) const {
  size_t bytes = 0;
  for (const auto& [start, block] : blocks_) bytes += block->device == device ? block->size() : 0;
  return static_cast<int64_t>(bytes);
}

int AddressSpace::KeyOf(int device) {
  if (!keys_.contains(device)) keys_[device] = pkey_alloc(0, PKEY_DISABLE_ACCESS);
  return keys_[device];
}

void AddressSpace::SetAccess(int device, bool open) {
  if (device == kHost) return;
  if (const int key = KeyOf(device); key >= 0) {
    pkey_set(key, open ? 0 : PKEY_DISABLE_ACCESS);
    return;
  }
  for (const auto& [start, block] : blocks_) {
    if (block->device != device) continue;
    mprotect(block->pages(), block->page_bytes(), open ? kReadWrite : PROT_NONE);
  }
}

bool IsMapped(const void* pointer) {
  const auto* byte = static_cast<const std::byte*>(pointer);
  const std::byte* page = byte - reinterpret_cast<uintptr_t>(pointer) % PageSize();
  unsigned char resident = 0;
  return mincore(const_cast<std::byte*>(page), 1, &resident) == 0;
}

}  // namespace lode::emulator
