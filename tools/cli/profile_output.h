// What `lode bench` makes of a profile.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "absl/status/status.h"
#include "executor/profile.h"
#include "tools/cli/formats/json_writer.h"

namespace lode::cli {

// Each step and then each kind of kernel, the slowest first. Times are means over `runs`.
void PrintProfile(const Profile& profile, int64_t runs, std::ostream& out);
// A list of the steps.
void WriteProfile(const Profile& profile, int64_t runs, JsonLine& json);

// In Chrome's trace event format.
absl::Status WriteTrace(const Profile& profile, const std::string& path);

}  // namespace lode::cli
