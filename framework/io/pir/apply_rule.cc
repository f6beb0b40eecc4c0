#include <algorithm>
#include <map>

#include "absl/strings/str_split.h"
#include "framework/io/pir/rules.h"
#include "framework/io/pir/translator.h"
#include "framework/op/registry.h"

namespace lode::pir {
namespace {

using Halves = std::pair<std::string, std::string>;

std::vector<std::string> Words(std::string_view text) {
  return absl::StrSplit(std::string(text), ' ', absl::SkipEmpty());
}

// The rule for a PIR op, and the type that the op becomes.
const std::pair<const Rule*, std::string>* FindRule(std::string_view name) {
  static const auto& by_name = *[] {
    auto* rules = new std::map<std::string, std::pair<const Rule*, std::string>, std::less<>>;
    for (const Rule& rule : Rules()) {
      for (const std::string& word : Words(rule.ops)) {
        const auto [from, to] = Halves(absl::StrSplit(word, '>'));
        (*rules)[from] = {&rule, to.empty() ? from : to};
      }
    }
    return rules;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : &found->second;
}

Attribute LiteralAttr(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  return text[0] == '[' ? Integers({std::stoi(text.substr(1))}) : Attribute(std::stoi(text));
}

AttrMap RenamedAttrs(const Rule& rule, AttrMap attrs) {
  for (const std::string& word : Words(rule.attrs)) {
    if (const auto [name, value] = Halves(absl::StrSplit(word, '=')); !value.empty()) {
      attrs[name] = LiteralAttr(value);
      continue;
    }
    const auto [from, to] = Halves(absl::StrSplit(word, '>'));
    if (auto entry = attrs.extract(from); entry && !to.empty()) attrs[to] = entry.mapped();
  }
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

// For an operand that stands for the attribute `name`.
void SetAttrOperand(const std::string& name, const std::string& slots, const Binding& value,
                    OpDesc& op, Translator& t) {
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
  if (slots.empty()) {
    Attribute& variables = op.attrs[name] = {};
    variables.type = members.size() == 1 ? AttrType::kVar : AttrType::kVars;
    variables.strings = members;
    return;
  }
  const auto [tensor_slot, list_slot] = Halves(absl::StrSplit(slots, ','));
  if (!list_slot.empty() && (value.type.kind == Type::Kind::kList || !value.members.empty())) {
    op.inputs[list_slot] = members;
    // The attribute is then only a hint to Paddle, in which -1 is unknown.
    std::vector<int64_t> hints(members.size(), -1);
    for (size_t i = 0; i < std::min(hints.size(), value.members.size()); ++i) {
      const std::optional<Attribute>& member = t.ValueOf(value.members[i]).constant;
      if (member && member->ints.size() == 1) hints[i] = member->ints[0];
    }
    op.attrs[name] = Integers(std::move(hints));
    return;
  }
  op.inputs[tensor_slot] = {value.names.size() == 1 ? value.names[0] : t.Joined(value)};
  op.attrs[name] = is_list ? Integers({}) : Attribute(-1);
}

}  // namespace

bool TranslateByRule(std::string_view name, const Op& op, Translator& t) {
  const auto* found = FindRule(name);
  if (found == nullptr) return false;
  const Rule& rule = *found->first;
  OpDesc out = {found->second, {}, {}, RenamedAttrs(rule, op.attrs)};

  const std::vector<std::string> operands = Words(rule.operands);
  const std::vector<std::string> results = Words(rule.results);
  if (op.operands.size() > operands.size() || op.results.size() > results.size()) {
    t.Fail(Invalid("it has ", op.operands.size(), " operands and ", op.results.size(),
                   " results, but Lode knows a form with ", operands.size(), " and ",
                   results.size()));
    return true;
  }
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Binding& value = t.Operand(op, i);
    const std::string& word = operands[i];
    if (word.find('=') != std::string::npos) {
      const auto [attr, slots] = Halves(absl::StrSplit(word, '='));
      SetAttrOperand(attr, slots, value, out, t);
    } else if (word.ends_with('!')) {
      out.inputs[word.substr(0, word.size() - 1)] = {
          t.As(t.Input(op, i), t.ResultOf(op).type.dtype)};
    } else if (word != "-" && !value.names.empty()) {
      out.inputs[word.substr(word.starts_with('?'))] = value.names;
    }
  }
  for (size_t i = 0; i < op.results.size(); ++i) {
    const auto [slot, operand] = Halves(absl::StrSplit(results[i], '='));
    if (slot == "-") continue;
    if (!operand.empty()) t.Bind(op.results[i].id, t.Operand(op, std::stoi(operand)));
    std::vector<std::string> names =
        operand.empty() ? t.Outputs(op, i) : t.Operand(op, std::stoi(operand)).names;
    if (!names.empty()) out.outputs[slot] = std::move(names);
  }
  t.Emit(std::move(out));
  return true;
}

}  // namespace lode::pir
