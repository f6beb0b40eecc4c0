#include "ops/transforms/export/serving.h"

#include <algorithm>

#include "framework/analysis/roles.h"
#include "framework/base/status.h"
#include "framework/io/checkpoint/files.h"
#include "framework/io/model_files.h"
#include "ops/transforms/export/export.h"

namespace lode::internal {
namespace {

bool WritesOnlyParameters(const OpDesc& op, const Program& program) {
  size_t written = 0;
  for (const auto& [slot, names] : op.outputs) {
    for (const std::string& name : names) {
      const VarDesc* var = program.FindVar(name);
      if (var == nullptr || !var->is_parameter) return false;
      ++written;
    }
  }
  return written > 0;
}

// An optimizer's op that writes its result to another variable changes no parameter.
bool StepsItsParameter(const OpDesc& op) {
  const auto before = op.inputs.find("Param");
  const auto after = op.outputs.find("ParamOut");
  return after != op.outputs.end() &&
         (before == op.inputs.end() || before->second == after->second);
}

// The positions of a block's updates: an optimizer's ops, and the user's own writes to parameters
// after the backward pass has begun.
std::vector<ptrdiff_t> ParameterUpdates(const Block& block, const Program& program) {
  std::vector<ptrdiff_t> updates;
  bool after_forward = false;
  for (const OpDesc& op : block.ops) {
    after_forward = after_forward || HasRole(op, kBackwardRole);
    if (StepsItsParameter(op) || (after_forward && WritesOnlyParameters(op, program))) {
      updates.push_back(&op - block.ops.data());
    }
  }
  return updates;
}

}  // namespace

std::vector<std::string> DefaultFetches(const Program& program) {
  if (!program.fetches.empty()) return program.fetches;
  std::vector<std::string> losses;
  for (const OpDesc& op : program.blocks[0].ops) {
    if (const auto x = op.inputs.find("X"); HasRole(op, kSeedRole) && x != op.inputs.end()) {
      losses.insert(losses.end(), x->second.begin(), x->second.end());
    }
  }
  if (losses.size() > 1) losses.clear();
  return losses;
}

bool IsForTraining(const Program& program, const std::filesystem::path& path) {
  const auto updates = [&](const Block& block) {
    return !ParameterUpdates(block, program).empty();
  };
  return std::ranges::any_of(program.blocks, updates) ||
         FindProgramFile(path).value_or("").extension() == kCheckpointSuffix;
}

absl::StatusOr<Model> ForServing(Model model, std::vector<std::string> fetches) {
  Program& program = model.program;
  // ForInference would keep them if both a gradient and its parameter were fetched.
  for (Block& block : program.blocks) {
    const std::vector<ptrdiff_t> updates = ParameterUpdates(block, program);
    for (auto at = updates.rbegin(); at != updates.rend(); ++at) {
      block.ops.erase(block.ops.begin() + *at);
    }
  }
  if (fetches.empty()) fetches = DefaultFetches(program);
  LODE_REQUIRE(!fetches.empty(),
               "the program has no outputs and no one loss; name the variables to fetch");
  LODE_ASSIGN_OR_RETURN(program, ForInference(program, program.feeds, fetches));
  std::erase_if(model.weights, [&](const auto& each) { return !program.FindVar(each.first); });
  return model;
}

}  // namespace lode::internal
