#include "framework/io/for_paddle.h"

#include <string>
#include <utility>
#include <vector>

#include "framework/base/status.h"
#include "framework/graph/training.h"
#include "framework/op/registry.h"

namespace lode {
namespace {

// Paddle's matmul_v2 drops the LoD of its input, which Lode's keeps, as the older matmul does.
bool IsRaggedProduct(const OpDesc& op, const Program& program, int block) {
  const auto only = [&](const SlotMap& slots, std::string_view slot) {
    const auto names = slots.find(slot);
    const bool one = names != slots.end() && names->second.size() == 1;
    return one ? program.FindVar(names->second[0], block) : nullptr;
  };
  if (op.type != "matmul_v2") return false;
  const VarDesc* y = only(op.inputs, "Y");
  const VarDesc* out = only(op.outputs, "Out");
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

void CastIndices(OpDesc& op, const Program& program, int index, Block& block) {
  const OpDef* def = FindOp(op.type);
  if (def == nullptr) return;
  for (const SlotDef& slot : def->inputs) {
    const auto names = op.inputs.find(slot.name);
    if (!slot.saved_as || names == op.inputs.end()) continue;
    const DType other = *slot.saved_as == DType::kInt32 ? DType::kInt64 : DType::kInt32;
    for (std::string& name : names->second) {
      const VarDesc* var = program.FindVar(name, index);
      if (var == nullptr || var->dtype != other) continue;
      if (op.type == "lod_reset" && var->lod_level > 0) continue;  // Only the LoD is read.
      name = AppendCast(*var, *slot.saved_as, op, program, index, block);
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
