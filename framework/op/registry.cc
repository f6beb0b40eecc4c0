#include "framework/op/registry.h"

#include <map>
#include <unordered_map>

#include "framework/base/status.h"
#include "framework/program/program.h"

namespace lode {

const OpDef* FindOp(std::string_view type) {
  static const auto& by_name = *[] {
    auto* ops = new std::unordered_map<std::string_view, const OpDef*>;
    for (const OpDef* def : BuiltinOps().ops) {
      ops->emplace(def->type, def);
      for (const std::string_view name : def->other_names) ops->emplace(name, def);
    }
    return ops;
  }();
  const auto found = by_name.find(type);
  return found == by_name.end() ? nullptr : found->second;
}

const AliasDef* FindAlias(std::string_view type) {
  for (const AliasDef& alias : BuiltinOps().aliases) {
    if (alias.type == type) return &alias;
  }
  return nullptr;
}

absl::Status CheckOpsSupported(const Program& program) {
  std::map<std::string_view, int> missing;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      const OpDef* def = FindOp(op.type);
      if (def != nullptr ? def->traits.internal : FindAlias(op.type) == nullptr) ++missing[op.type];
    }
  }
  if (missing.empty()) return absl::OkStatus();
  std::string list;
  bool training = false;
  for (const auto& [type, count] : missing) {
    list += Cat(list.empty() ? "" : ", ", type, count > 1 ? Cat(" (", count, " times)") : "");
    training |= type.ends_with("_grad");
  }
  return Error(absl::StatusCode::kUnimplemented, "the program uses ", missing.size(),
               missing.size() == 1 ? " op" : " ops", " that Lode lacks: ", list, ". ",
               training ? "It is a training program of Paddle's; export it with "
                          "save_inference_model, and give that an optimizer of Lode's to train it"
                        : "docs/ops.md lists the ops that Lode has");
}

}  // namespace lode
