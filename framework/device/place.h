// Public API: where a tensor lives or an op runs.
#pragma once

#include <compare>
#include <iosfwd>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"

namespace lode {

struct Place {
  enum class Kind { kCpu, kPinned, kGpu };

  Kind kind = Kind::kCpu;
  int index = 0;  // Of a GPU.

  bool is_gpu() const { return kind == Kind::kGpu; }
  bool is_host() const { return kind != Kind::kGpu; }

  // Not a friend, which crashes the nvcc of CUDA 12.0.
  auto operator<=>(const Place&) const = default;
};

constexpr Place CPUPlace() { return {}; }
constexpr Place CUDAPlace(int index) { return {Place::Kind::kGpu, index}; }
// Page-locked host memory, which a GPU can copy from and to while the host goes on.
constexpr Place CUDAPinnedPlace() { return {Place::Kind::kPinned, 0}; }

// The GPU that is meant where none is named: 0, unless mpirun or srun has started several processes
// on this machine, which then take the GPUs in turn.
int DefaultGpu();

// Reads "cpu", "pinned", "gpu:N", or "gpu" for the default GPU.
absl::StatusOr<Place> ParsePlace(std::string_view text);

// Reads a device guard: "cpu", "gpu", "gpu:N", or "" for no place. A bare "gpu" means `any_gpu`.
absl::StatusOr<std::optional<Place>> ParseGuard(std::string_view text, int any_gpu = 0);

std::ostream& operator<<(std::ostream& out, Place place);

}  // namespace lode
