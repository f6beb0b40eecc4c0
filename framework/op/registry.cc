#include "framework/op/registry.h"

#include <algorithm>
#include <unordered_map>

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
  const absl::Span<const AliasDef> aliases = BuiltinOps().aliases;
  const auto* found = std::ranges::find(aliases, type, &AliasDef::type);
  return found != aliases.end() ? found : nullptr;
}

}  // namespace lode
