#include "framework/io/load_limits.h"

#include <utility>

#include "framework/base/status.h"
#include "framework/device/memory_use.h"

namespace lode {

absl::Status CheckProgramSize(uint64_t file_bytes, const LoadLimits& limits) {
  if (std::cmp_less_equal(file_bytes, limits.max_program_size)) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted, "it has ", file_bytes,
               " bytes, but the limit for a program is ", limits.max_program_size,
               "; if you trust the file, raise max_program_size");
}

absl::Status CheckParsedSize(uint64_t bytes, const LoadLimits& limits) {
  constexpr int kGrowth = 16;
  if (std::cmp_less_equal(bytes / kGrowth, limits.max_program_size)) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted, "in memory the program grows to over ",
               kGrowth, " times the limit of ", limits.max_program_size,
               " bytes; if you trust the file, raise max_program_size");
}

absl::Status CheckWeightsSize(uint64_t bytes, const LoadLimits& limits) {
  const int64_t limit = limits.max_weights_size.value_or(internal::DefaultMemoryLimit());
  if (std::cmp_less_equal(bytes, limit)) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted, "the weights have at least ", bytes,
               " bytes, but their limit is ", limit,
               "; if there is memory for them, raise max_weights_size");
}

}  // namespace lode
