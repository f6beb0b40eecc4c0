#include "ops/transforms/export/export.h"

#include <algorithm>
#include <set>

#include "framework/analysis/dependencies.h"
#include "framework/base/status.h"
#include "framework/builder/random_state.h"
#include "framework/op/registry.h"
#include "ops/transforms/export/drop_training.h"

namespace lode {
namespace {

void SetIsTest(Program& program) {
  internal::DropRandomState(program);
  for (Block& block : program.blocks) {
    for (OpDesc& op : block.ops) {
      const OpDef* def = FindOp(op.type);
      if (def == nullptr) continue;
      for (const AttrDef& attr : def->attrs) {
        if (attr.name == "is_test") op.attrs["is_test"] = true;
      }
    }
  }
}

// A variable that is fed, or computed before it is read, is no weight even if it is persistable.
void KeepOnlyWeightsInScope(Program& program, const std::vector<BlockUsage>& usage) {
  VariableNames seen;
  const auto make_temporary = [&](const std::string& name) {
    const auto var = program.blocks[0].vars.find(name);
    if (var != program.blocks[0].vars.end() && !var->second.is_parameter) {
      var->second.persistable = false;
    }
  };
  for (const std::string& name : program.feeds) make_temporary(name);
  for (const OpDesc& op : program.blocks[0].ops) {
    const BlockUsage own = UsageOf(op, usage);
    own.AddReadsTo(seen);
    for (const std::string& name : own.writes) {
      if (seen.insert(name).second && !SubBlockOf(op)) make_temporary(name);
    }
  }
}

}  // namespace

Program ForTest(Program program) {
  internal::DropTraining(program);
  SetIsTest(program);
  return program;
}

absl::StatusOr<Program> ForInference(Program program, const std::vector<std::string>& feeds,
                                     const std::vector<std::string>& fetches) {
  const VariableNames fed(feeds.begin(), feeds.end());
  VariableNames needed(fetches.begin(), fetches.end());
  VariableNames mentioned = fed;
  mentioned.insert(fetches.begin(), fetches.end());
  for (const std::string& name : mentioned) {
    LODE_REQUIRE(program.FindVar(name) != nullptr, "the program has no variable '", name, "'");
  }

  program.fetches = fetches;
  if (Program test = ForTest(program);
      std::ranges::all_of(mentioned, [&](const std::string& name) { return test.FindVar(name); })) {
    program = std::move(test);
  } else {
    SetIsTest(program);  // A gradient is wanted.
  }

  LODE_ASSIGN_OR_RETURN(const std::vector<BlockUsage> usage, FindBlockUsage(program));
  std::vector<OpDesc>& ops = program.blocks[0].ops;
  std::vector<OpDesc> kept;
  for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
    BlockUsage own = UsageOf(*op, usage);
    if (SubBlockOf(*op)) NoteUsage(*op, own);  // Paddle looks for all that the op lists.
    if (std::none_of(own.writes.begin(), own.writes.end(), [&](const std::string& name) {
          // A write to an input is kept, but not the op whose result is fed in its place.
          return needed.contains(name) &&
                 (!fed.contains(name) ||
                  std::count(program.feeds.begin(), program.feeds.end(), name) > 0);
        })) {
      ClearBlocksOf(*op, program);
      continue;
    }
    own.AddReadsTo(needed);
    for (const auto& [slot, names] : op->outputs) mentioned.insert(names.begin(), names.end());
    mentioned.insert(own.writes.begin(), own.writes.end());
    kept.push_back(std::move(*op));
  }
  ops.assign(std::move_iterator(kept.rbegin()), std::move_iterator(kept.rend()));
  for (const std::string& name : program.feeds) {
    LODE_REQUIRE(fed.contains(name) || !needed.contains(name), "the fetches need the input '", name,
                 "'; add it to the feeds");
  }
  std::erase_if(program.blocks[0].vars, [&](const auto& var) {
    return !needed.contains(var.first) && !mentioned.contains(var.first);
  });
  program.feeds = feeds;
  KeepOnlyWeightsInScope(program, usage);
  return program;
}

}  // namespace lode
