// Memory for the large arrays of a keyed table.
#pragma once

#include <cstddef>
#include <utility>

namespace lode::internal {

// GCC takes a function that only prefetches for one with no effect, and drops the calls of it.
inline void PrefetchLine(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

// Starts as zeros, takes room only where it has been written, and grows without being copied.
class Pages {
 public:
  Pages() = default;
  Pages(Pages&& other) noexcept { *this = std::move(other); }
  Pages& operator=(Pages&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Pages();

  template <class T>
  T* as() const {
    return static_cast<T*>(start_);
  }

  // To at least this size. The address may change. Throws std::bad_alloc, with nothing changed.
  void Grow(size_t bytes);
  // Becomes a copy of the start of `other`.
  void CopyFrom(const Pages& other, size_t bytes);

 private:
  void* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace lode::internal
