#include "framework/program/program.h"

#include <ostream>

namespace lode {

std::string_view OpDesc::device() const {
  const auto found = attrs.find(kDeviceAttr);
  if (found == attrs.end() || found->second.strings.empty()) return {};
  return found->second.strings.front();
}

const VarDesc* Program::FindVar(std::string_view name, int block) const {
  // A parent comes before its children, which also bounds the walk on a malformed program.
  for (int child = static_cast<int>(blocks.size()); block >= 0 && block < child;) {
    const auto found = blocks[block].vars.find(name);
    if (found != blocks[block].vars.end()) return &found->second;
    child = block;
    block = blocks[block].parent;
  }
  return nullptr;
}

std::vector<const VarDesc*> Program::Weights() const {
  std::map<std::string_view, const VarDesc*> by_name;
  for (const Block& block : blocks) {
    for (const auto& [name, var] : block.vars) {
      if (var.is_weight()) by_name.emplace(name, &var);
    }
  }
  std::vector<const VarDesc*> weights;
  weights.reserve(by_name.size());
  for (const auto& [name, var] : by_name) weights.push_back(var);
  return weights;
}

std::ostream& operator<<(std::ostream& out, const VarDesc& var) {
  out << var.dtype << ' ' << var.shape;
  if (var.lod_level > 0) out << " lod_level " << var.lod_level;
  if (var.input_kind == InputKind::kText) out << " hashed";
  return out;
}

}  // namespace lode
