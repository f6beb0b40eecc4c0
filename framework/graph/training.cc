#include "framework/graph/training.h"

#include <algorithm>
#include <set>

#include "framework/graph/block_usage.h"
#include "framework/op/registry.h"

namespace lode::internal {
namespace {

using NameSet = std::set<std::string>;

bool IsBackward(const OpDesc& op) { return HasRole(op, kBackwardRole); }

// What one op reads and writes, with the block that it runs.
struct Mentions {
  Mentions(const OpDesc& op, const std::vector<BlockUsage>& usage) {
    BlockUsage own = UsageOf(op, usage);
    for (const auto& [name, count] : own.reads) reads.insert(name);
    writes = std::move(own.writes);
  }

  NameSet reads;
  NameSet writes;
};

bool Meet(const NameSet& few, const NameSet& many) {
  return std::ranges::any_of(few, [&](const std::string& name) { return many.contains(name); });
}

void Add(const NameSet& names, NameSet& to) { to.insert(names.begin(), names.end()); }

// Whether the op is of the kind that training adds to advance its state, as an optimizer's are.
bool IsUpdate(const OpDesc& op) {
  const OpDef* def = FindOp(op.type);
  return def != nullptr &&
         std::ranges::any_of(def->outputs, [](const SlotDef& slot) { return slot.updates >= 0; });
}

// The state that the learning rates come from, such as the counter of a hand-made schedule.
NameSet FindSchedules(const Program& program) {
  NameSet rates;
  for (const OpDesc& op : program.blocks[0].ops) {
    const auto rate = op.inputs.find("LearningRate");
    if (rate != op.inputs.end()) rates.insert(rate->second.begin(), rate->second.end());
  }
  return UpstreamOf(program, std::move(rates));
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
    const NameSet named = Named();
    DropBackward(0, *usage);
    DropUpdates(*FindBlockUsage(program_));
    StopCountingSteps(program_);
    NameSet gone = named;
    for (const std::string& name : Named()) gone.erase(name);
    Forget(gone);
  }

 private:
  bool IsState(const std::string& name) const {
    const VarDesc* var = program_.FindVar(name);
    return var != nullptr && var->persistable;
  }

  // The lists of a loop or a branch only repeat what its block names.
  NameSet Named() const {
    NameSet names(program_.feeds.begin(), program_.feeds.end());
    for (const Block& block : program_.blocks) {
      for (const OpDesc& op : block.ops) {
        BlockUsage usage;
        if (!SubBlockOf(op)) NoteUsage(op, usage);
        for (const auto& [name, count] : usage.reads) names.insert(name);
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
      const Mentions mentions(op, usage);
      Add(mentions.reads, read_by_backward_);
      Lose(mentions.writes);
      ClearBlocksOf(op, program_);
      return true;
    });
  }

  void Lose(const NameSet& writes) {
    for (const std::string& name : writes) {
      if (!IsState(name)) lost_.insert(name);
    }
  }

  void DropUpdates(const std::vector<BlockUsage>& usage) {
    std::vector<OpDesc>& ops = program_.blocks[0].ops;
    std::vector<bool> dropped(ops.size());
    NameSet from_feeds(program_.feeds.begin(), program_.feeds.end());
    for (size_t i = 0; i < ops.size(); ++i) {
      const Mentions op(ops[i], usage);
      dropped[i] = Meet(op.reads, lost_);
      if (dropped[i]) {
        Lose(op.writes);
      } else if (Meet(op.reads, from_feeds)) {
        Add(op.writes, from_feeds);
      }
    }

    NameSet needed(program_.fetches.begin(), program_.fetches.end());
    const NameSet schedules = FindSchedules(program_);
    NameSet read_by_updates;
    for (size_t i = ops.size(); i-- > 0;) {
      const Mentions op(ops[i], usage);
      // What comes from the data or leads to the loss may be fetched, whoever else reads it.
      const auto serves_updates = [&](const std::string& name) {
        if (IsState(name) && IsUpdate(ops[i])) return true;
        return (IsState(name) ? schedules : read_by_updates).contains(name) &&
               !from_feeds.contains(name) && !read_by_backward_.contains(name);
      };
      dropped[i] = dropped[i] || (!op.writes.empty() && !Meet(op.writes, needed) &&
                                  std::ranges::all_of(op.writes, serves_updates));
      Add(op.reads, dropped[i] ? read_by_updates : needed);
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

  void Forget(NameSet gone) {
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
  NameSet lost_;  // No op that is left computes them.
  NameSet read_by_backward_;
};

}  // namespace

bool HasBackwardPass(const Program& program) {
  return !program.blocks.empty() && std::ranges::any_of(program.blocks[0].ops, IsBackward);
}

void DropTraining(Program& program) { TrainingDropper(program).Run(); }

}  // namespace lode::internal
