// Working memory for kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace lode {

// Hands out uninitialised memory that lasts until Reset, which the runner calls after each kernel.
// It keeps what it has grown to, so a warm run allocates nothing. Not thread-safe.
class Scratch {
 public:
  static constexpr size_t kAlignment = 64;

  // Returns a block aligned to kAlignment, or throws std::bad_alloc.
  using Allocator = std::function<std::shared_ptr<std::byte>(size_t bytes)>;

  Scratch();  // In host memory.
  explicit Scratch(Allocator allocate) : allocate_(std::move(allocate)) {}

  // Throws std::bad_alloc, which the runner turns into an error, when memory runs out.
  template <class T>
  T* Take(int64_t count) {
    return static_cast<T*>(TakeBytes(count, sizeof(T)));
  }

  void Reset() { used_ = 0; }

  // Frees the blocks that were outgrown. Nothing may still be using them, on any stream.
  void DropOutgrown() { outgrown_.clear(); }

 private:
  void* TakeBytes(int64_t count, size_t item_size);

  Allocator allocate_;
  std::shared_ptr<std::byte> block_;
  std::vector<std::shared_ptr<std::byte>> outgrown_;
  size_t capacity_ = 0;
  size_t used_ = 0;
};

}  // namespace lode
