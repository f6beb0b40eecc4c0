// Runs one node on whole tensors, for work that is done once.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "framework/graph/graph.h"

namespace lode {

// Runs on the CPU, with host tensors. Returns the outputs slot after slot.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node,
                                             absl::FunctionRef<Tensor(const Value&)> tensor_of);

}  // namespace lode
