// Tells whether --input or --eval names data files or requests, and opens the former.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/data/dataset.h"
#include "tools/cli/commands.h"

namespace lode::cli {

struct Input {
  std::shared_ptr<const data::Dataset> dataset;  // Null for requests.
  std::shared_ptr<data::DataFile> pipe;          // Of requests, if their first bytes were taken.
};

// `needed` are the inputs of `program` that a row must give.
absl::StatusOr<Input> OpenInput(const std::vector<std::string>& paths, const Flags& flags,
                                const Program& program, const std::vector<VarDesc>& needed,
                                const data::Batching& batching);

}  // namespace lode::cli
