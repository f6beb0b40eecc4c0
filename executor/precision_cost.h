// Public API: what a lower precision costs in accuracy.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/options.h"
#include "framework/program/program.h"
#include "framework/tensor/tensor.h"

namespace lode {

struct LayerError {
  std::string weight;  // Names the layer, also for CompileOptions::keep_fp32.
  double error;        // The largest RelativeError of the fetches.
};

// Runs the program once for each layer that `options.precision` lowers, with only that layer
// lowered, and compares with a run in fp32. The largest error comes first.
absl::StatusOr<std::vector<LayerError>> ErrorsByLayer(const Program& program,
                                                      const TensorMap& weights,
                                                      const TensorMap& feeds,
                                                      const CompileOptions& options);

}  // namespace lode
