#include "executor/options.h"

#include "framework/base/status.h"

namespace lode {

absl::StatusOr<Precision> ParsePrecision(std::string_view text) {
  if (text == "fp32") return Precision::kFp32;
  if (text == "bf16") return Precision::kBf16;
  return Invalid("'", text, "' is not a precision; use fp32 or bf16");
}

}  // namespace lode
