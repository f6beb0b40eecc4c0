#include "framework/op/precision.h"

#include <string>

#include "framework/base/status.h"

namespace lode {

std::string_view PrecisionName(Precision precision) {
  switch (precision) {
    case Precision::kFp32:
      return "fp32";
    case Precision::kBf16:
      return "bf16";
    case Precision::kInt8:
      return "int8";
  }
  return {};
}

absl::StatusOr<Precision> ParsePrecision(std::string_view name) {
  std::string known;
  for (auto each = Precision::kFp32; !PrecisionName(each).empty();
       each = static_cast<Precision>(static_cast<int>(each) + 1)) {
    if (PrecisionName(each) == name) return each;
    known += Cat(known.empty() ? "" : ", ", PrecisionName(each));
  }
  return Invalid("'", name, "' is not a precision; use one of ", known);
}

}  // namespace lode
