// Runs the blocks and threads of a kernel on the calling thread.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

namespace lode::emulator {

inline constexpr unsigned kMaxThreadsPerBlock = 1024;

// Blocks run one after another, and each thread runs as far as it can before the next one does.
// Bits of `order` say whether each goes forwards or backwards. Not thread-safe.
void RunGrid(const KernelLaunch& launch, uint64_t order);

}  // namespace lode::emulator
