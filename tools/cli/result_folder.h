// The folder of `lode run --out`, which holds the results of one run and never a mixture of two.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <set>
#include "absl/status/statusor.h"
#include "framework/tensor/tensor.h"
#include "tools/cli/requests.h"
#include "tools/cli/session.h"

namespace lode::cli {

// Removes the results of an earlier run, and nothing else, and returns their names. If the command
// reads one of them it fails instead. Of a pipe it can know only the current request of `requests`.
absl::StatusOr<std::set<std::filesystem::path>> ClearResults(const Flags& flags,
                                                             const Session& session,
                                                             Requests& requests);

// For the later requests of a pipe: fails if one names a file that has replaced a `removed` one.
absl::Status CheckReadsNoReplacement(const Flags& flags,
                                     const std::set<std::filesystem::path>& removed,
                                     Requests& request);

// The files are numbered, since a variable's name need not be a safe file name.
absl::StatusOr<std::vector<std::string>> WriteResults(const std::string& folder, int64_t request,
                                                      const std::vector<Tensor>& outputs);

}  // namespace lode::cli
