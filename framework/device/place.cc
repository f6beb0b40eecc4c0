#include "framework/device/place.h"

#include <charconv>

#include "framework/base/status.h"

namespace lode {

absl::StatusOr<Place> ParsePlace(std::string_view text) {
  constexpr std::string_view kGpuPrefix = "gpu:";
  if (text == "cpu") return CPUPlace();
  if (text == "pinned") return CUDAPinnedPlace();
  if (text == "gpu") return CUDAPlace(0);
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
