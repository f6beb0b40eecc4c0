// What the sanitizers cannot see for themselves. In any other build these do nothing.
#pragma once

#include <cstddef>

#include "absl/base/config.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace lode::internal {

// For the parts of a block that Lode divides up itself, so that a kernel that strays from one value
// into the next is caught.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
inline constexpr bool kCanPoison = true;
inline void Poison(const void* start, size_t bytes) { __asan_poison_memory_region(start, bytes); }
inline void Unpoison(const void* start, size_t bytes) {
  __asan_unpoison_memory_region(start, bytes);
}
#else
inline constexpr bool kCanPoison = false;
inline void Poison(const void* /*start*/, size_t /*bytes*/) {}
inline void Unpoison(const void* /*start*/, size_t /*bytes*/) {}
#endif

}  // namespace lode::internal
