// Emulated device memory and pinned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

namespace lode::emulator {

// Bytes full of garbage (NaN as floats, huge as integers) between two inaccessible pages, as near
// to the second as alignment allows.
class GuardedBytes {
 public:
  GuardedBytes(size_t size, size_t alignment);
  GuardedBytes(const GuardedBytes&) = delete;
  GuardedBytes& operator=(const GuardedBytes&) = delete;
  ~GuardedBytes();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  // The accessible pages.
  std::byte* pages() const { return pages_; }
  size_t page_bytes() const { return page_bytes_; }

  void Scramble();
  // Whether the rest of the pages, before and after the bytes, is as it was made.
  bool MarginsIntact() const;

 private:
  size_t size_;
  size_t page_bytes_;
  std::byte* pages_;
  std::byte* data_;
};

inline constexpr int kHost = -1;

struct Block : GuardedBytes {
  Block(size_t size, int device) : GuardedBytes(size, 256), device(device) {}
  int device;  // kHost for pinned memory.
};

// A GPU's memory is inaccessible except between Open and Close. Where the processor has protection
// keys that holds for each thread and costs nothing; elsewhere it holds for the process.
class AddressSpace {
 public:
  void* Allocate(size_t bytes, int device);
  // Fails unless `pointer` starts a block of that kind.
  bool Free(void* pointer, bool pinned);

  // The block that `pointer` is in or at the end of. Null for any other memory.
  std::shared_ptr<Block> Find(const void* pointer) const;
  int64_t BytesInUse(int device) const;

  void Open(int device) { SetAccess(device, true); }
  void Close(int device) { SetAccess(device, false); }

 private:
  int KeyOf(int device);  // Negative if there is none.
  void SetAccess(int device, bool open);

  std::map<const void*, std::shared_ptr<Block>> blocks_;
  std::map<int, int> keys_;
};

// Whether a number is the address of something in this process.
bool IsMapped(const void* pointer);

}  // namespace lode::emulator
