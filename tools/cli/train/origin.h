// Whether a checkpoint that is to be resumed came from the program that the command names.
#pragma once

#include "absl/status/status.h"
#include "framework/io/checkpoint/reader.h"

namespace lode::cli {

// Fails, saying how they differ, unless the two have the same program and the same settings. A
// setting is a single number that training never changes, such as a constant learning rate.
absl::Status CheckSameOrigin(internal::CheckpointReader& named,
                             internal::CheckpointReader& resumed);

}  // namespace lode::cli
