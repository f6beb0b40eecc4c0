#include "ops/transforms/export/drop_training.h"

#include <algorithm>

#include "framework/analysis/dependencies.h"
#include "framework/analysis/roles.h"
#include "framework/op/registry.h"

namespace lode::internal {
namespace {

bool IsBackward(const OpDesc& op) { return HasRole(op, kBackwardRole); }

// Whether the op is of the kind that training adds to advance its state, as an optimizer's are.
bool IsUpdate(const OpDesc& op) {
  const OpDef* def = FindOp(op.type);
  return def != nullptr &&
         std::ranges::any_of(def->outputs, [](const SlotDef& slot) { return slot.updates >= 0; });
}

// The state that the learning rates come from, such as the counter of a hand-made schedule.
VariableNames FindSchedules(const Program& program) {
  VariableNames rates;
  for (const OpDesc& op : program.blocks[0].ops) {
    const auto rate = op.inputs.find("LearningRate");
    if (rate != op.inputs.end()) rates.insert(rate->second.begin(), rate->second.end());
  }
  return DependencyGraph(program).UpstreamOf(std::move(rates));
}

// Where the forward pass needs the number of steps, a test reads it and does not count itself.
void StopCountingSteps(Program& program) {
  for (Block& block : program.blocks) {
    for (OpDesc& op : block.ops) {
      if (op.type != "count_steps") continue;
      op.type = "cast";
      op.inputs = {{"X", op.inputs["Steps"]}};
      op.outputs.erase("StepsOut");
      op.attrs.insert({{"in_dtype", DType::kInt64}, {"out_dtype", DType::kFloat64}});
    }
  }
}

class TrainingDropper {
 public:
  explicit TrainingDropper(Program& program) : program_(program) {}

  void Run() {
    const auto usage = FindBlockUsage(program_);
    if (!usage.ok()) return;  // The compiler will explain.
    const VariableNames named = Named();
    DropBackward(0, *usage);
    DropUpdates(*FindBlockUsage(program_));
    StopCountingSteps(program_);
    VariableNames gone = named;
    for (const std::string& name : Named()) gone.erase(name);
    Forget(gone);
  }

 private:
  bool IsState(const std::string& name) const {
    const VarDesc* var = program_.FindVar(name);
    return var != nullptr && var->persistable;
  }

  // The lists of a loop or a branch only repeat what its block names.
  VariableNames Named() const {
    VariableNames names(program_.feeds.begin(), program_.feeds.end());
    for (const Block& block : program_.blocks) {
      for (const OpDesc& op : block.ops) {
        BlockUsage usage;
        if (!SubBlockOf(op)) NoteUsage(op, usage);
        usage.AddReadsTo(names);
        for (const SlotMap* slots : {&op.inputs, &op.outputs}) {
          for (const auto& [slot, listed] : *slots) {
            if (SubBlockOf(op) && (slot == "X" || slot == "Input" || slot == "Out")) continue;
            names.insert(listed.begin(), listed.end());
          }
        }
      }
    }
    return names;
  }

  // Only FindBlockUsage checks the blocks that ops name, and it passes over those that never run.
  void DropBackward(int64_t block, const std::vector<BlockUsage>& usage) {
    std::erase_if(program_.blocks[block].ops, [&](const OpDesc& op) {
      if (!IsBackward(op)) {
        if (const std::optional<int64_t> inner = SubBlockOf(op)) DropBackward(*inner, usage);
        return false;
      }
      const BlockUsage mentions = UsageOf(op, usage);
      mentions.AddReadsTo(read_by_backward_);
      Lose(mentions.writes);
      ClearBlocksOf(op, program_);
      return true;
    });
  }

  void Lose(const VariableNames& writes) {
    for (const std::string& name : writes) {
      if (!IsState(name)) lost_.insert(name);
    }
  }

  void DropUpdates(const std::vector<BlockUsage>& usage) {
    std::vector<OpDesc>& ops = program_.blocks[0].ops;
    std::vector<bool> dropped(ops.size());
    VariableNames from_feeds(program_.feeds.begin(), program_.feeds.end());
    for (size_t i = 0; i < ops.size(); ++i) {
      const BlockUsage op = UsageOf(ops[i], usage);
      dropped[i] = op.ReadsAny(lost_);
      if (dropped[i]) {
        Lose(op.writes);
      } else if (op.ReadsAny(from_feeds)) {
        from_feeds.insert(op.writes.begin(), op.writes.end());
      }
    }

    VariableNames needed(program_.fetches.begin(), program_.fetches.end());
    const VariableNames schedules = FindSchedules(program_);
    VariableNames read_by_updates;
    for (size_t i = ops.size(); i-- > 0;) {
      const BlockUsage op = UsageOf(ops[i], usage);
      // What comes from the data or leads to the loss may be fetched, whoever else reads it.
      const auto serves_updates = [&](const std::string& name) {
        if (IsState(name) && IsUpdate(ops[i])) return true;
        return (IsState(name) ? schedules : read_by_updates).contains(name) &&
               !from_feeds.contains(name) && !read_by_backward_.contains(name);
      };
      dropped[i] = dropped[i] || (!op.writes.empty() && !op.WritesAny(needed) &&
                                  std::ranges::all_of(op.writes, serves_updates));
      op.AddReadsTo(dropped[i] ? read_by_updates : needed);
    }

    std::vector<OpDesc> kept;
    for (size_t i = 0; i < ops.size(); ++i) {
      if (dropped[i]) {
        ClearBlocksOf(ops[i], program_);
      } else {
        kept.push_back(std::move(ops[i]));
      }
    }
    ops = std::move(kept);
  }

  void Forget(VariableNames gone) {
    std::erase_if(gone, [&](const std::string& name) {
      const VarDesc* var = program_.FindVar(name);
      return var != nullptr && var->persistable &&
             (var->is_parameter || std::ranges::count(program_.fetches, name) > 0);
    });
    const auto is_gone = [&](const std::string& name) { return gone.contains(name); };
    std::erase_if(program_.fetches, is_gone);
    int64_t last_block = 0;
    for (Block& block : program_.blocks) {
      std::erase_if(block.vars, [&](const auto& var) { return is_gone(var.first); });
      for (OpDesc& op : block.ops) {
        if (!SubBlockOf(op)) continue;
        last_block = std::max(last_block, *SubBlockOf(op));
        for (SlotMap* slots : {&op.inputs, &op.outputs}) {
          for (auto& [slot, names] : *slots) std::erase_if(names, is_gone);
        }
      }
    }
    if (last_block < std::ssize(program_.blocks)) program_.blocks.resize(last_block + 1);
  }

  Program& program_;
  VariableNames lost_;  // No op that is left computes them.
  VariableNames read_by_backward_;
};

}  // namespace

void DropTraining(Program& program) { TrainingDropper(program).Run(); }

}  // namespace lode::internal
