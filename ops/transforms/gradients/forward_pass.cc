#include "ops/transforms/gradients/forward_pass.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>

#include "framework/analysis/softmax_losses.h"
#include "framework/base/status.h"
#include "framework/builder/block_writer.h"
#include "framework/graph/import.h"
#include "framework/graph/translation.h"
#include "framework/op/registry.h"
#include "framework/op/signature.h"
#include "framework/op/support.h"

namespace lode::internal {
namespace {

// Copies the ops of one block.
class BlockReader {
 public:
  BlockReader(ProgramBuilder& builder, int block) : builder_(builder), block_(block) {}

  absl::Status Add(OpDesc op) {
    if (const AliasDef* alias = AliasFor(op)) {
      return InContext(Expansion(*this, op).Run(*alias), op.type);
    }
    const OpDef* def = FindOp(op.type);
    LODE_REQUIRE(def != nullptr, "Lode lacks the op ", op.type);
    if (!def->traits.control) DeclareOutputs(*def, op);
    ops.push_back(std::move(op));
    return absl::OkStatus();
  }

  absl::Status AddFromLogits(const OpDesc& loss, const SoftmaxChain& chain) {
    Expansion expansion(*this, loss);
    return InContext(TranslateSoftmaxLoss(expansion, chain), loss.type);
  }

  std::vector<OpDesc> ops;

 private:
  class Expansion final : public Translation {
   public:
    Expansion(BlockReader& reader, const OpDesc& op) : Translation(op), reader_(reader) {}

    const Operand* TypeOf(const std::string& variable) override {
      const VarDesc* var = reader_.Find(variable);
      return var != nullptr ? &types_.emplace_back(lode::TypeOf(*var)) : nullptr;
    }
    const VarDesc* Declared(const std::string& variable) const override {
      return reader_.Find(variable);
    }
    std::string Temporary() override { return reader_.Declare(op().type); }

   private:
    absl::Status Import(const OpDesc& emitted) override {
      OpDesc guarded = emitted;
      if (!op().device().empty()) guarded.attrs[kDeviceAttr] = std::string(op().device());
      return reader_.Add(std::move(guarded));
    }

    BlockReader& reader_;
    std::deque<Operand> types_;
  };

  VarDesc* Find(const std::string& name) {
    return const_cast<VarDesc*>(builder_.program().FindVar(name, block_));  // The builder's own.
  }

  std::string Declare(const std::string& type) {
    return BlockWriter(builder_, block_).Declare(type + ".tmp", {}).name();
  }

  // Files leave out optional outputs, and declare stale types. An op that cannot be inferred is
  // left for the compiler to explain.
  void DeclareOutputs(const OpDef& def, OpDesc& op) {
    const auto input_names = InputNames(def, op);
    if (!input_names.ok()) return;
    const TensorMap& constants = BlockWriter(builder_).constants();
    Signature signature;
    for (const std::vector<std::string>& names : *input_names) {
      std::vector<Operand>& slot = signature.inputs.emplace_back();
      for (const std::string& name : names) {
        if (Find(name) == nullptr) return;
        Operand& type = slot.emplace_back(TypeOf(*Find(name)));
        if (const auto known = constants.find(name); known != constants.end()) {
          type.View(known->second);
        }
      }
    }
    for (const SlotDef& slot : def.outputs) {
      const auto named = op.outputs.find(slot.name);
      const size_t count = named == op.outputs.end() ? 0 : named->second.size();
      signature.outputs.emplace_back(slot.list || slot.updates >= 0 ? count : 1);
      if (!CheckSlotSize(slot, signature.outputs.back().size()).ok()) return;
    }
    if (!signature.Infer(def, op.attrs).ok()) return;
    for (size_t i = 0; i < def.outputs.size(); ++i) {
      for (size_t k = 0; k < signature.outputs[i].size(); ++k) {
        std::vector<std::string>& names = op.outputs[std::string(def.outputs[i].name)];
        if (names.empty()) names.push_back(Declare(op.type));
        Retype(Find(names[k]), signature.outputs[i][k]);
      }
    }
  }

  static void Retype(VarDesc* var, const Operand& type) {
    if (var == nullptr || var->persistable || var->kind != VarKind::kTensor) return;
    if (var->dtype == type.dtype && var->lod_level == type.lod.levels() &&
        Compatible(var->shape, type.shape)) {
      return;
    }
    var->dtype = type.dtype;
    var->shape = type.shape;
    var->lod_level = type.lod.levels();
  }

  ProgramBuilder& builder_;
  int block_;
};

// A loss in a sub-block now reads what the chain behind it does, which may be outside.
void NoteOuterReads(const Program& program, int block, const SoftmaxChain& chain,
                    std::vector<BlockUsage>& usage) {
  BlockUsage behind;
  for (const OpDesc* op : chain) NoteUsage(*op, behind);
  for (const auto& [name, count] : behind.reads) {
    for (int at = block; at > 0 && !IsLocalTo(program.blocks[at], name);
         at = program.blocks[at].parent) {
      usage[at].reads[name] += count;
    }
  }
}

// The variables that vary with `sources` and that `targets` vary with.
VariableNames FindActive(const Program& program, const ForwardPass& pass,
                         const VariableNames& sources, const VariableNames& targets,
                         const VariableNames& stopped) {
  DependencyGraph graph;
  for (int block = 0; block < std::ssize(pass.ops); ++block) {
    const auto varies = [&](const std::string& name) {
      const VarDesc* var = program.FindVar(name, block);
      return var != nullptr && IsFloating(var->dtype) && !var->stop_gradient &&
             !stopped.contains(name);
    };
    for (const OpDesc& op : pass.ops[block]) {
      const OpDef& def = *FindOp(op.type);
      const auto input_names = InputNames(def, op);
      if (def.traits.flat || SubBlockOf(op) || !input_names.ok()) continue;
      std::vector<std::string> inputs;
      std::vector<std::string> outputs;
      for (size_t i = 0; i < def.inputs.size(); ++i) {
        if (def.inputs[i].shape_only || def.inputs[i].attr >= 0) continue;
        std::ranges::copy_if((*input_names)[i], std::back_inserter(inputs), varies);
      }
      for (const auto& [slot, names] : op.outputs) {
        const int index = def.OutputIndex(slot);
        if (index < 0 || def.outputs[index].updates >= 0) continue;
        std::ranges::copy_if(names, std::back_inserter(outputs), varies);
      }
      graph.AddOp(std::move(inputs), std::move(outputs));
    }
  }
  const VariableNames varied = graph.DownstreamOf(sources);
  VariableNames active = graph.UpstreamOf(targets);
  std::erase_if(active, [&](const std::string& name) { return !varied.contains(name); });
  return active;
}

}  // namespace

absl::Status ExpandAliases(ProgramBuilder& builder) {
  std::vector<Block>& blocks = BlockWriter(builder).program().blocks;
  for (int block = 0; block < std::ssize(blocks); ++block) {
    BlockReader reader(builder, block);
    for (const OpDesc& op : blocks[block].ops) LODE_RETURN_IF_ERROR(reader.Add(op));
    blocks[block].ops = std::move(reader.ops);
  }
  return absl::OkStatus();
}

absl::StatusOr<ForwardPass> ReadForwardPass(ProgramBuilder& builder, const VariableNames& sources,
                                            const VariableNames& targets,
                                            const VariableNames& stopped) {
  const Program& program = builder.program();
  // A loaded program may be damaged. After this, its ops have the slots and blocks that they need.
  LODE_RETURN_IF_ERROR(ImportProgram(program, {}, /*fold=*/false).status());
  ForwardPass pass;
  LODE_ASSIGN_OR_RETURN(pass.usage, FindBlockUsage(program));
  const auto losses = FindSoftmaxLosses(program, pass.usage);
  for (int block = 0; block < std::ssize(program.blocks); ++block) {
    BlockReader reader(builder, block);
    // Going straight to the logits would pass by a gradient that is wanted or stopped on the way.
    const auto is_watched = [&](const OpDesc* link) {
      return std::ranges::any_of(UsageOf(*link, pass.usage).writes, [&](const std::string& name) {
        const VarDesc* var = program.FindVar(name, block);
        return var == nullptr || var->stop_gradient || stopped.contains(name) ||
               sources.contains(name);
      });
    };
    for (const OpDesc& op : program.blocks[block].ops) {
      const auto loss = losses.find(&op);
      if (loss == losses.end() || std::ranges::any_of(loss->second, is_watched)) {
        LODE_RETURN_IF_ERROR(reader.Add(op));
      } else {
        LODE_RETURN_IF_ERROR(reader.AddFromLogits(op, loss->second));
        NoteOuterReads(program, block, loss->second, pass.usage);
        pass.own_losses[{block, reader.ops.size() - 1}] = op;
      }
    }
    pass.ops.push_back(std::move(reader.ops));
  }
  pass.active = FindActive(program, pass, sources, targets, stopped);
  return pass;
}

}  // namespace lode::internal
