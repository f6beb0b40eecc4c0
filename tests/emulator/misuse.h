// How the emulator reports a mistake that real CUDA would let pass with garbage.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace lode::emulator {

inline void Require(bool condition, const char* mistake) {
  if (condition) return;
  std::fprintf(stderr, "emulated CUDA: %s\n", mistake);
  std::abort();
}

}  // namespace lode::emulator
