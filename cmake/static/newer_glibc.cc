// What libstdc++ 12 takes from glibc, but glibc 2.28 lacks.
#include <sys/random.h>

#include <cstdint>
#include <cstdlib>

extern "C" {

char __libc_single_threaded = 0;  // Always safe: it only makes reference counts atomic.

uint32_t arc4random() noexcept {
  uint32_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0) std::abort();
  return bits;
}
}
