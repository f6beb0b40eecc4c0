#include "framework/op/support.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_join.h"
#include "framework/base/status.h"

namespace lode {
namespace {

const ExtraAttrDef* FindExtra(absl::Span<const ExtraAttrDef> sorted, std::string_view name) {
  const auto* found = std::ranges::lower_bound(sorted, name, {}, &ExtraAttrDef::name);
  return found != sorted.end() && found->name == name ? found : nullptr;
}

const ExtraAttrDef* FindCommon(std::string_view name) {
  const absl::Span<const ExtraAttrDef> common = BuiltinOps().common_attrs;
  if (const ExtraAttrDef* exact = FindExtra(common, name)) return exact;
  const auto* found = std::ranges::find_if(common, [&](const ExtraAttrDef& extra) {
    return extra.name.starts_with('*') && name.ends_with(extra.name.substr(1));
  });
  return found != common.end() ? found : nullptr;
}

bool HoldsNothing(const Attribute& value) {
  return value.ints.empty() && value.floats.empty() &&
         std::ranges::all_of(value.strings, &std::string::empty);
}

bool Allows(const ExtraAttrDef& extra, const Attribute& value) {
  if (extra.values.empty()) return true;
  const std::string text = Cat(value);
  return std::ranges::any_of(extra.values, [&](std::string_view allowed) {
    return text == (allowed == "true" ? "1" : allowed == "false" ? "0" : allowed);
  });
}

// Whether `attr` is an enum that has no such value.
bool LacksChoice(const AttrDef* attr, const Attribute& value) {
  if (attr == nullptr || attr->type != FieldType::kEnum) return false;
  const std::string wanted = Cat("|", value, "|");
  return std::ranges::none_of(attr->choices, [&](std::string_view spellings) {
    return Cat("|", spellings, "|").find(wanted) != std::string::npos;
  });
}

// The inputs and attributes that an op of one type may have.
class Vocabulary {
 public:
  explicit Vocabulary(const OpDef& def) : def_(&def) {}
  explicit Vocabulary(const AliasDef& alias) : alias_(&alias), def_(FindOp(alias.like)) {}

  bool TakesInput(std::string_view slot) const {
    return alias_ != nullptr ? absl::c_linear_search(alias_->inputs, slot)
                             : def_->InputIndex(slot) >= 0;
  }

  bool Takes(std::string_view name, const Attribute& value) const {
    if (alias_ != nullptr && absl::c_linear_search(alias_->attrs, name)) return true;
    if (def_ != nullptr && def_->FindAttr(name) != nullptr) return true;
    const ExtraAttrDef* extra = Extra(name);
    return extra != nullptr ? Allows(*extra, value) : HoldsNothing(value);
  }

  const ExtraAttrDef* Extra(std::string_view name) const {
    const ExtraAttrDef* own = alias_ != nullptr ? FindExtra(alias_->extra_attrs, name) : nullptr;
    if (own == nullptr && def_ != nullptr) own = FindExtra(def_->extra_attrs, name);
    return own != nullptr ? own : FindCommon(name);
  }

 private:
  const AliasDef* alias_ = nullptr;
  const OpDef* def_;  // May be null for an alias.
};

std::string AttrRefusal(const std::string& name, const Attribute& value,
                        const ExtraAttrDef* fixed) {
  constexpr size_t kMaxShown = 80;
  std::string text = Cat(value);
  if (text.size() > kMaxShown) text = text.substr(0, kMaxShown) + "...";
  return Cat("attribute '", name, "' is '", text, "', which Lode does not implement",
             fixed != nullptr ? Cat("; only '", fixed->values.front(), "' is") : "");
}

void ForEachRefusal(
    const OpDesc& op,
    absl::FunctionRef<void(const std::string& name, const std::string& why)> visit) {
  const AliasDef* alias = AliasFor(op);
  const Vocabulary known = alias != nullptr ? Vocabulary(*alias) : Vocabulary(*FindOp(op.type));
  for (const auto& [slot, names] : op.inputs) {
    if (!names.empty() && !known.TakesInput(slot))
      visit(slot, Cat("Lode does not implement the input ", slot));
  }
  for (const auto& [name, value] : op.attrs) {
    if (!known.Takes(name, value)) visit(name, AttrRefusal(name, value, known.Extra(name)));
  }
}

std::string DescribeMissing(const std::map<std::string, int>& missing) {
  std::string list;
  bool training = false;
  for (const auto& [type, count] : missing) {
    list += Cat(list.empty() ? "" : ", ", type, count > 1 ? Cat(" (", count, " times)") : "");
    training |= type.ends_with("_grad");
  }
  return Cat("the program uses ", missing.size(), missing.size() == 1 ? " op" : " ops",
             " that Lode lacks: ", list, ". ",
             training ? "It is a training program of Paddle's; export it with "
                        "save_inference_model, and give that an optimizer of Lode's to train it"
                      : "docs/ops.md lists the ops that Lode has. For an application's own op, "
                        "load its library first, as with --op-library");
}

}  // namespace

const AliasDef* AliasFor(const OpDesc& op) {
  const AliasDef* alias = FindAlias(op.type);
  const OpDef* def = FindOp(op.type);
  if (alias == nullptr || def == nullptr) return alias;
  const Vocabulary plain(*def);
  for (const std::string_view slot : alias->inputs) {
    const auto given = op.inputs.find(slot);
    if (given != op.inputs.end() && !given->second.empty() && !plain.TakesInput(slot)) return alias;
  }
  for (const std::string_view name : alias->attrs) {
    const auto given = op.attrs.find(name);
    if (given == op.attrs.end()) continue;
    if (!plain.Takes(name, given->second) || LacksChoice(def->FindAttr(name), given->second))
      return alias;
  }
  return nullptr;
}

Unsupported FindUnsupported(const Program& program) {
  Unsupported found;
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Block& block : program.blocks) {
    for (const OpDesc& op : block.ops) {
      const OpDef* def = FindOp(op.type);
      if (def != nullptr ? def->traits.internal : FindAlias(op.type) == nullptr) {
        ++found.ops[op.type];
        continue;
      }
      ForEachRefusal(op, [&](const std::string& name, const std::string& why) {
        if (!seen.emplace(op.type, name).second) return;
        const ptrdiff_t index = &block - program.blocks.data();
        found.uses.push_back(Cat(index > 0 ? Cat("block ", index, ", ") : "", "op ",
                                 &op - block.ops.data(), ", ", op.type, ": ", why));
      });
    }
  }
  return found;
}

absl::Status CheckOpsSupported(const Program& program) {
  const auto [ops, uses] = FindUnsupported(program);
  if (!ops.empty()) return Error(absl::StatusCode::kUnimplemented, DescribeMissing(ops));
  if (uses.empty()) return absl::OkStatus();
  constexpr size_t kMaxListed = 5;
  return Error(absl::StatusCode::kUnimplemented,
               absl::StrJoin(absl::MakeConstSpan(uses).subspan(0, kMaxListed), ". Also, "),
               uses.size() > kMaxListed ? ". `lode inspect` lists the rest" : "",
               ". Export the model without that, and before any pass for oneDNN or Paddle Lite");
}

absl::Status CheckUses(const OpDesc& op) {
  absl::Status status;
  ForEachRefusal(op, [&](const std::string&, const std::string& why) {
    status.Update(Error(absl::StatusCode::kUnimplemented, why));
  });
  return status;
}

}  // namespace lode
