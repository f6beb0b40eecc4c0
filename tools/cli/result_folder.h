// The folder of `lode run --out`, which holds the results of one run and never a mixture of two.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/tensor/tensor.h"
#include "tools/cli/requests.h"
#include "tools/cli/session.h"

namespace lode::cli {

// Removes the results of an earlier run, and nothing else. If the command reads one of them it
// fails instead. Of a pipe it can know only the current request of `requests`.
absl::Status ClearResults(const Flags& flags, const Session& session, Requests& requests);

// The files are numbered, since a variable's name need not be a safe file name.
absl::StatusOr<std::vector<std::string>> WriteResults(const std::string& folder, int64_t request,
                                                      const std::vector<Tensor>& outputs);

}  // namespace lode::cli
