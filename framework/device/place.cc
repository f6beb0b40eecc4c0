#include "framework/device/place.h"

#include <charconv>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "framework/base/status.h"
#include "framework/device/backend.h"

namespace lode {
namespace {

// This process's number among those of its job on this machine. Slurm's comes last, since the ranks
// of an mpirun inside a Slurm job all inherit the same one.
int LocalRank() {
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                           "MV2_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}) {
    const char* text = std::getenv(name);
    if (int rank = 0; text != nullptr && absl::SimpleAtoi(text, &rank) && rank >= 0) return rank;
  }
  return 0;
}

}  // namespace

int DefaultGpu() {
  const int rank = LocalRank();
  if (rank == 0) return 0;
  const absl::StatusOr<Backend*> backend = GpuBackend();
  return backend.ok() ? rank % (*backend)->device_count() : 0;
}

absl::StatusOr<Place> ParsePlace(std::string_view text) {
  constexpr std::string_view kGpuPrefix = "gpu:";
  if (text == "cpu") return CPUPlace();
  if (text == "pinned") return CUDAPinnedPlace();
  if (text == "gpu") return CUDAPlace(DefaultGpu());
  if (text.starts_with(kGpuPrefix)) {
    int index = -1;
    const char* end = text.data() + text.size();
    const bool whole = std::from_chars(text.data() + kGpuPrefix.size(), end, index).ptr == end;
    if (whole && index >= 0) return CUDAPlace(index);
  }
  return Invalid("'", text, "' is not a place; use cpu, gpu, gpu:N or pinned");
}

absl::StatusOr<std::optional<Place>> ParseGuard(std::string_view text, int any_gpu) {
  if (text.empty()) return std::nullopt;
  if (text == "gpu") return CUDAPlace(any_gpu);
  const absl::StatusOr<Place> place = ParsePlace(text);
  LODE_REQUIRE(place.ok() && *place != CUDAPinnedPlace(), "'", text,
               "' is not a device that ops can run on; use cpu, gpu or gpu:N");
  return *place;
}

std::ostream& operator<<(std::ostream& out, Place place) {
  if (place.is_gpu()) return out << "gpu:" << place.index;
  return out << (place == CPUPlace() ? "cpu" : "pinned");
}

}  // namespace lode
