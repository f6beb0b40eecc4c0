#include "framework/builder/block_writer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "framework/analysis/dependencies.h"

namespace lode::internal {

Var BlockWriter::Declare(std::string_view stem, const VarDesc& like) {
  return DeclareAs(builder_.NewName(stem), like);
}

Var BlockWriter::DeclareAs(const std::string& name, const VarDesc& like) {
  if (builder_.Find(name).valid()) return Declare(name, like);
  const int current = std::exchange(builder_.block_, home_);
  const Var var = builder_.Declare({.name = name, .kind = like.kind});
  builder_.block_ = current;
  Retype(var, like);
  return var;
}

void BlockWriter::Retype(const Var& var, const VarDesc& like) {
  auto& declared = const_cast<VarDesc&>(var.desc());  // The builder owns it.
  declared.dtype = like.dtype;
  declared.shape = like.shape;
  declared.lod_level = like.lod_level;
}

void BlockWriter::Append(OpDesc op) {
  for (const std::string& name : op.outputs["Out"]) builder_.constants_.erase(name);
  builder_.main_.blocks[builder_.block_].ops.push_back(std::move(op));
}

OpDesc& BlockWriter::LastOp() { return builder_.main_.blocks[builder_.block_].ops.back(); }

void BlockWriter::KeepTestModeUntilTrained(const Var& result) {
  if (result.valid()) builder_.in_test_mode_until_trained_.push_back(result.name());
}

void BlockWriter::BeginTraining(const Var& loss) {
  const std::vector<std::string>& undecided = builder_.in_test_mode_until_trained_;
  if (undecided.empty()) return;
  const VariableNames needed = DependencyGraph(builder_.main_).UpstreamOf({loss.name()});
  VariableNames trained(undecided.begin(), undecided.end());
  std::erase_if(trained, [&](const std::string& name) { return !needed.contains(name); });
  const auto is_trained = [&](const std::string& name) { return trained.contains(name); };
  for (Block& block : builder_.main_.blocks) {
    for (OpDesc& op : block.ops) {
      if (!op.attrs.contains("is_test")) continue;
      for (const auto& [slot, names] : op.outputs) {
        if (std::ranges::any_of(names, is_trained)) op.attrs["is_test"] = false;
      }
    }
  }
}

void BlockWriter::AppendWithBody(OpDesc op, const std::string& input_slot,
                                 const std::string& scope_slot, absl::FunctionRef<void()> build) {
  std::vector<Block>& blocks = builder_.main_.blocks;
  const int index = std::ssize(blocks);
  blocks.push_back({.parent = builder_.block_});
  Reopen(index, build);

  ListOuterVariables(blocks[index], input_slot, op);
  op.outputs[scope_slot] = {Declare("scopes", {.kind = VarKind::kStepScopes}).name()};
  op.attrs["sub_block"] = Attribute(index, AttrType::kBlock);
  Append(std::move(op));
}

void BlockWriter::Reopen(int block, absl::FunctionRef<void()> build) {
  const absl::Cleanup leave = [&, outer = std::exchange(builder_.block_, block)] {
    builder_.block_ = outer;
  };
  build();
}

void ListOuterVariables(const Block& body, const std::string& input_slot, OpDesc& op) {
  const auto outer_names = [&](SlotMap OpDesc::*slots) {
    VariableNames outer;
    for (const OpDesc& inner : body.ops) {
      for (const auto& [slot, names] : inner.*slots) outer.insert(names.begin(), names.end());
    }
    std::erase_if(outer, [&](const std::string& name) { return body.vars.contains(name); });
    return std::vector<std::string>(outer.begin(), outer.end());
  };
  op.inputs[input_slot] = outer_names(&OpDesc::inputs);
  op.outputs["Out"] = outer_names(&OpDesc::outputs);
}

}  // namespace lode::internal
