// One version of a model, ready to run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/plan.h"
#include "ops/transforms/batching/batcher.h"
#include "tools/cli/commands.h"

namespace lode::serve {

// What a client must know of a model.
struct Interface {
  std::string name;
  Program program;              // Declares the inputs, and has nothing else.
  std::vector<VarDesc> inputs;  // Those that the outputs need.
  std::vector<VarDesc> outputs;
};

struct LoadedModel {
  // A model that has keyed tables is updatable in any case.
  static absl::StatusOr<std::shared_ptr<const LoadedModel>> Load(const std::string& name,
                                                                 const std::string& path,
                                                                 const cli::Flags& flags,
                                                                 bool updatable);

  Interface interface;
  std::unique_ptr<Scope> scope;
  Plan plan;
  std::optional<Batcher> batcher;
  std::string batching;  // Whether its requests are joined, and if not why.
  bool updatable;        // By a delta.
};

}  // namespace lode::serve
