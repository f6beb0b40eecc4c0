// Paddle 3's program format, PIR JSON.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "framework/io/model.h"
#include "framework/program/program.h"

namespace lode {

// Translates to the ops of Paddle 2.6. The result's Weights() are the records of the weights file.
absl::StatusOr<Program> ProgramFromPir(std::string_view json, const LoadLimits& limits = {});

}  // namespace lode
