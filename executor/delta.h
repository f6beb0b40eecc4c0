// Public API: updating a model while it serves. See docs/keyed-tables.md.
#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "executor/scope.h"
#include "framework/io/model.h"

namespace lode {

// Brings the weights in `scope` up to date with a file that SaveDelta wrote. Plans may be running
// on the scope: each call sees all of the delta or none. A frozen plan has taken its weights out of
// the scope, so compile with Plan::Compile.
//
// Fails as FailedPrecondition if the weights are not those that the delta was made for. A failure
// leaves the scope unchanged. The file is not read afterwards.
absl::Status ApplyDelta(const std::filesystem::path& path, Scope& scope,
                        const LoadLimits& limits = {});

}  // namespace lode
