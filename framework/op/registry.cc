#include "framework/op/registry.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include "framework/base/status.h"

namespace lode {
namespace {

// Apart from the built-in ops, so that finding one of those takes no lock.
struct AddedOps {
  std::mutex mutex;
  std::unordered_map<std::string_view, const OpDef*> by_name;
};

AddedOps& Added() {
  static auto& added = *new AddedOps;
  return added;
}

}  // namespace

const OpDef* FindOp(std::string_view type) {
  static const auto& by_name = *[] {
    auto* ops = new std::unordered_map<std::string_view, const OpDef*>;
    for (const OpDef* def : BuiltinOps().ops) {
      ops->emplace(def->type, def);
      for (const std::string_view name : def->other_names) ops->emplace(name, def);
    }
    return ops;
  }();
  if (const auto found = by_name.find(type); found != by_name.end()) return found->second;
  const std::lock_guard lock(Added().mutex);
  const auto found = Added().by_name.find(type);
  return found == Added().by_name.end() ? nullptr : found->second;
}

const AliasDef* FindAlias(std::string_view type) {
  const absl::Span<const AliasDef> aliases = BuiltinOps().aliases;
  const auto* found = std::ranges::find(aliases, type, &AliasDef::type);
  return found != aliases.end() ? found : nullptr;
}

const AliasDef* FindComposite(std::string_view type) {
  const AliasDef* alias = FindAlias(type);
  return alias != nullptr && !alias->outputs.empty() ? alias : nullptr;
}

std::optional<AttrType> FileTypeOf(std::string_view op_type, std::string_view attr) {
  if (const OpDef* def = FindOp(op_type)) {
    const AttrDef* found = def->FindAttr(attr);
    return found != nullptr ? std::optional(found->file_type) : std::nullopt;
  }
  const AliasDef* composite = FindComposite(op_type);
  for (size_t i = 0; composite != nullptr && i < composite->attrs.size(); ++i) {
    if (composite->attrs[i] == attr) return composite->attr_types[i];
  }
  return std::nullopt;
}

absl::Status AddOp(const OpDef& def) {
  bool is_new = FindOp(def.type) == nullptr && FindAlias(def.type) == nullptr;
  const std::lock_guard lock(Added().mutex);
  is_new = is_new && Added().by_name.emplace(def.type, &def).second;
  return is_new ? absl::OkStatus()
                : Error(absl::StatusCode::kAlreadyExists, "there is an op '", def.type,
                        "' already; give yours another type");
}

}  // namespace lode
