#include "framework/op/precision.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "framework/base/status.h"

namespace lode {
namespace {

constexpr const char* kPrecisionNames[] = {"fp32", "bf16"};

}  // namespace

std::string_view PrecisionName(Precision precision) {
  return kPrecisionNames[static_cast<int>(precision)];
}

absl::StatusOr<Precision> ParsePrecision(std::string_view name) {
  const auto* found = std::find(std::begin(kPrecisionNames), std::end(kPrecisionNames), name);
  LODE_REQUIRE(found != std::end(kPrecisionNames), "'", name, "' is not a precision; use ",
               absl::StrJoin(kPrecisionNames, " or "));
  return static_cast<Precision>(found - kPrecisionNames);
}

}  // namespace lode
