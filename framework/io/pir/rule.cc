#include "framework/io/pir/rule.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "framework/op/registry.h"

namespace lode::pir {
namespace {

// An op that works in place has a final underscore, and the same rule.
const Rule* FindRule(std::string_view name) {
  if (name.ends_with('_')) name.remove_suffix(1);
  const absl::Span<const Rule> rules = Rules();
  const auto* found = std::ranges::lower_bound(rules, name, {}, &Rule::name);
  return found != rules.end() && found->name == name ? found : nullptr;
}

AttrMap RenamedAttrs(const Rule& rule, AttrMap attrs) {
  for (const auto& [from, to] : rule.renames) {
    const auto entry = attrs.extract(std::string(from));
    if (entry && !to.empty()) attrs[std::string(to)] = entry.mapped();
  }
  for (const auto& [name, type, number] : rule.settings) attrs[std::string(name)] = {number, type};
  return attrs;
}

// The numbers of a constant, or of a list or stack of constants.
std::optional<Attribute> ConstantOf(const Binding& value, Translator& t) {
  if (value.constant || (value.members.empty() && value.type.kind != Type::Kind::kList)) {
    return value.constant;
  }
  std::vector<int64_t> numbers;
  for (const ValueId id : value.members) {
    const std::optional<Attribute>& member = t.ValueOf(id).constant;
    if (!member || !member->floats.empty()) return {};
    numbers.insert(numbers.end(), member->ints.begin(), member->ints.end());
  }
  if (numbers.empty() && !value.names.empty()) return {};
  return Integers(std::move(numbers));
}

// Whether the op's attribute is a list, if Lode has the op.
std::optional<bool> DeclaredAsList(const std::string& type, const std::string& name) {
  const OpDef* def = FindOp(type);
  const AttrDef* attr = def != nullptr ? def->FindAttr(name) : nullptr;
  if (attr == nullptr) return {};
  return attr->type == FieldType::kInt64s || attr->type == FieldType::kFloats;
}

Attribute AsOneNumber(const Attribute& list) {
  if (list.ints.size() + list.floats.size() != 1) return list;
  if (list.ints.empty()) return list.floats[0];
  return {list, list.type == AttrType::kInts ? AttrType::kInt : AttrType::kLong};
}

// For an operand that stands for an attribute.
void SetAttrOperand(const OperandRule& rule, const Binding& value, OpDesc& op, Translator& t) {
  const std::string name(rule.attr);
  const std::optional<bool> declared_list = DeclaredAsList(op.type, name);
  const bool is_list =
      declared_list.value_or(value.type.kind == Type::Kind::kList || value.type.shape.numel() != 1);
  if (const std::optional<Attribute> constant = ConstantOf(value, t)) {
    op.attrs[name] = is_list ? *constant : AsOneNumber(*constant);
    return;
  }
  if (value.names.empty()) return;
  // The members of a stack say more than it does: those that are constant give sizes in advance.
  std::vector<std::string> members = value.names;
  if (value.type.kind != Type::Kind::kList && !value.members.empty()) {
    members.clear();
    for (const ValueId id : value.members) members.push_back(t.NameOf(id));
  }
  if (rule.slot.empty()) {
    Attribute& variables = op.attrs[name] = {};
    variables.type = members.size() == 1 ? AttrType::kVar : AttrType::kVars;
    variables.strings = members;
    return;
  }
  if (!rule.list_slot.empty() && (value.type.kind == Type::Kind::kList || !value.members.empty())) {
    op.inputs[std::string(rule.list_slot)] = members;
    // The attribute is then only a hint to Paddle, in which -1 is unknown.
    std::vector<int64_t> hints(members.size(), -1);
    for (size_t i = 0; i < std::min(hints.size(), value.members.size()); ++i) {
      const std::optional<Attribute>& member = t.ValueOf(value.members[i]).constant;
      if (member && member->ints.size() == 1) hints[i] = member->ints[0];
    }
    op.attrs[name] = Integers(std::move(hints));
    return;
  }
  op.inputs[std::string(rule.slot)] = {value.names.size() == 1 ? value.names[0] : t.Joined(value)};
  op.attrs[name] = is_list ? Integers({}) : Attribute(-1);
}

}  // namespace

void ApplyRule(const Op& op, Translator& t) {
  const Rule& rule = *FindRule(op.name);
  if (op.operands.size() > rule.operands.size() || op.results.size() > rule.results.size()) {
    return t.Fail(Invalid("it has ", op.operands.size(), " operands and ", op.results.size(),
                          " results, but Lode knows a form with ", rule.operands.size(), " and ",
                          rule.results.size()));
  }
  OpDesc out = {std::string(rule.type), {}, {}, RenamedAttrs(rule, op.attrs)};
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Binding& value = t.Operand(op, i);
    const OperandRule& operand = rule.operands[i];
    const std::string slot(operand.slot);
    if (!operand.attr.empty()) {
      SetAttrOperand(operand, value, out, t);
    } else if (operand.promote) {
      out.inputs[slot] = {t.As(t.Input(op, i), t.ResultOf(op).type.dtype)};
    } else if (!slot.empty() && !value.names.empty()) {
      out.inputs[slot] = value.names;
    }
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    const auto& [slot, operand] = rule.results[i];
    if (slot.empty()) continue;
    if (operand >= 0) t.Bind(op.results[i].id, t.Operand(op, operand));
    std::vector<std::string> names = operand >= 0 ? t.Operand(op, operand).names : t.Outputs(op, i);
    if (!names.empty()) out.outputs[std::string(slot)] = std::move(names);
  }
  rule.expand ? t.EmitExpanded(out) : t.Emit(std::move(out));
}

bool TranslateByRule(const Op& op, Translator& t) {
  const Rule* rule = FindRule(op.name);
  if (rule == nullptr) return false;
  (rule->function != nullptr ? rule->function : ApplyRule)(op, t);
  if (rule->function == nullptr || rule->passes_attrs || !t.status().ok()) return true;
  // Attributes that the function did not read go with the last op, where they are refused unless
  // they are known to be harmless.
  OpDesc last = t.TakeLastOp();
  for (const auto& attr : op.attrs) {
    if (!absl::c_linear_search(rule->reads, attr.first)) last.attrs.insert(attr);
  }
  t.Emit(std::move(last));
  return true;
}

}  // namespace lode::pir
