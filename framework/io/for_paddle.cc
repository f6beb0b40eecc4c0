#include "framework/io/for_paddle.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "framework/analysis/roles.h"
#include "framework/base/status.h"
#include "framework/op/registry.h"

namespace lode {
namespace {

// Null unless the slot holds one variable.
const VarDesc* OnlyVar(const SlotMap& slots, std::string_view slot, const Program& program,
                       int block) {
  const auto names = slots.find(slot);
  const bool one = names != slots.end() && names->second.size() == 1;
  return one ? program.FindVar(names->second[0], block) : nullptr;
}

// Paddle's matmul_v2 drops the LoD of its input, which Lode's keeps, as the older matmul does.
bool IsRaggedProduct(const OpDesc& op, const Program& program, int block) {
  if (op.type != "matmul_v2") return false;
  const VarDesc* y = OnlyVar(op.inputs, "Y", program, block);
  const VarDesc* out = OnlyVar(op.outputs, "Out", program, block);
  return y != nullptr && out != nullptr && out->lod_level > 0 && IsFloating(y->dtype) &&
         y->shape.rank() == 2;
}

OpDesc AsOlderMatmul(OpDesc op) {
  op.type = "matmul";
  for (const auto& [name, older] :
       {std::pair("trans_x", "transpose_X"), {"trans_y", "transpose_Y"}}) {
    if (const auto attr = op.attrs.extract(name)) op.attrs[older] = attr.mapped();
  }
  return op;
}

// Appends to `block` a cast of `var`, beside the op that is to read it, and returns the new name.
std::string AppendCast(const VarDesc& var, DType dtype, const OpDesc& reader,
                       const Program& program, int index, Block& block) {
  VarDesc copy = {.dtype = dtype, .shape = var.shape, .lod_level = var.lod_level};
  for (size_t i = block.ops.size();
       copy.name.empty() || block.vars.contains(copy.name) || program.FindVar(copy.name, index);
       ++i) {
    copy.name = Cat(var.name, ".", dtype, "_", i);
  }
  OpDesc cast = {"cast",
                 {{"X", {var.name}}},
                 {{"Out", {copy.name}}},
                 {{"in_dtype", var.dtype}, {"out_dtype", dtype}}};
  for (const char* shared : {kDeviceAttr, internal::kRoleAttr}) {
    if (const auto attr = reader.attrs.find(shared); attr != reader.attrs.end())
      cast.attrs.insert(*attr);
  }
  block.ops.push_back(std::move(cast));
  return (block.vars[copy.name] = copy).name;
}

std::optional<DType> SavedDType(const SlotDef& slot, const VarDesc* first) {
  return slot.saved_as_first && first != nullptr ? first->dtype : slot.saved_as;
}

void CastIndices(OpDesc& op, const Program& program, int index, Block& block) {
  const OpDef* def = FindOp(op.type);
  if (def == nullptr || def->inputs.empty()) return;
  const VarDesc* first = OnlyVar(op.inputs, def->inputs[0].name, program, index);
  for (const SlotDef& slot : def->inputs) {
    const std::optional<DType> dtype = SavedDType(slot, first);
    const auto names = op.inputs.find(slot.name);
    if (!dtype || names == op.inputs.end()) continue;
    for (std::string& name : names->second) {
      const VarDesc* var = program.FindVar(name, index);
      if (var == nullptr || var->dtype == *dtype) continue;
      if (var->dtype != DType::kInt32 && var->dtype != DType::kInt64) continue;
      if (op.type == "lod_reset" && var->lod_level > 0) continue;  // Only the LoD is read.
      name = AppendCast(*var, *dtype, op, program, index, block);
    }
  }
}

}  // namespace

Block BlockForPaddle(const Program& program, int index) {
  const Block& source = program.blocks[index];
  Block block = {.parent = source.parent, .vars = source.vars};
  for (OpDesc op : source.ops) {
    CastIndices(op, program, index, block);
    block.ops.push_back(IsRaggedProduct(op, program, index) ? AsOlderMatmul(std::move(op))
                                                            : std::move(op));
  }
  return block;
}

}  // namespace lode
