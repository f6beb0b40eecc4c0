// Programs as the ProgramDesc message of proto/program.proto, in binary or as text.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "framework/io/model.h"

namespace lode {

// Feed and fetch ops become the program's lists of names. Python call stacks are dropped.
absl::StatusOr<Program> ParseProgram(const std::string& bytes, ProgramFormat format,
                                     const LoadLimits& limits = {});

absl::StatusOr<std::string> SerializeProgram(const Program& program, ProgramFormat format);

}  // namespace lode
