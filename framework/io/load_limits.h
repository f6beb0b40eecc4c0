// Holds what is being loaded to its LoadLimits.
#pragma once

#include <cstdint>
#include <new>

#include "absl/status/status.h"
#include "framework/io/model.h"

namespace lode {

absl::Status CheckProgramSize(uint64_t file_bytes, const LoadLimits& limits);
// Of the memory that parsing or translating a program has taken so far.
absl::Status CheckParsedSize(uint64_t bytes, const LoadLimits& limits);
absl::Status CheckWeightsSize(uint64_t bytes, const LoadLimits& limits);

inline absl::Status OutOfMemoryReading() {
  return absl::ResourceExhaustedError("out of host memory while loading");
}

// What `read` returns, or an error if the system refuses it memory that the limits allow.
template <class Read>
auto UnlessOutOfMemory(const Read& read) -> decltype(read()) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    return OutOfMemoryReading();
  }
}

}  // namespace lode
