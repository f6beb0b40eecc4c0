#include "framework/builder/random_state.h"

#include <algorithm>

#include "framework/analysis/dependencies.h"

namespace lode::internal {

bool NeedsSeed(const OpDef& def, const OpDesc& op) {
  if (!def.traits.random || def.InputIndex(kSeedSlot) < 0 || op.inputs.contains(kSeedSlot)) {
    return false;
  }
  const auto is_set = [&](const char* name) {
    const auto attr = op.attrs.find(name);
    return attr != op.attrs.end() && !attr->second.ints.empty() && attr->second.ints[0] != 0;
  };
  const auto rate = op.attrs.find("dropout_prob");
  if (rate != op.attrs.end() && rate->second.strings.empty() &&
      rate->second.floats == std::vector{0.0})
    return false;
  const bool has_switch = std::ranges::count(def.attrs, "fix_seed", &AttrDef::name) > 0;
  return !is_set("is_test") && !is_set(has_switch ? "fix_seed" : "seed");
}

void DropRandomState(Program& program) {
  if (program.FindVar(kRandomState) == nullptr) return;
  const std::vector<std::string> state = {kRandomState};
  std::vector<OpDesc*> with_bodies;
  BlockUsage usage;
  for (Block& block : program.blocks) {
    std::erase_if(block.ops, [](const OpDesc& op) { return op.type == kNextSeedOp; });
    for (OpDesc& op : block.ops) {
      std::erase_if(op.inputs,
                    [&](auto& slot) { return slot.first == kSeedSlot && slot.second == state; });
      if (SubBlockOf(op)) {
        with_bodies.push_back(&op);
      } else {
        NoteUsage(op, usage);
      }
    }
  }
  if (usage.reads.contains(kRandomState)) return;  // A gradient's tape does.
  program.blocks[0].vars.erase(kRandomState);
  for (OpDesc* op : with_bodies) {
    for (SlotMap* slots : {&op->inputs, &op->outputs}) {
      for (auto& [slot, names] : *slots) std::erase(names, kRandomState);
    }
  }
}

}  // namespace lode::internal
