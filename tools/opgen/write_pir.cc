#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tools/opgen/arrays.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

// What a spelling may name, of an op, a composite or an alias.
struct Target {
  std::vector<std::string> types;
  std::vector<std::string> inputs = {};
  std::set<std::string> attr_inputs = {};
  std::map<std::string, schema::Attr> attrs = {};
  std::set<std::string> fixed = {};
  std::vector<std::string> outputs = {};
  bool lists_outputs = false;
  bool is_composite = false;

  void AddAttrs(const Member& member) {
    for (const schema::Attr& attr : member.op.attr()) attrs.emplace(attr.name(), attr);
    for (const schema::Fixed& attr : member.op.fixed()) fixed.insert(attr.name());
    for (const AttrInput& input : member.attr_inputs) attr_inputs.insert(input.name);
  }
};

Target TargetOf(const Member& member) {
  Target target = {
      .types = TypesOf(member.op), .lists_outputs = true, .is_composite = member.op.has_function()};
  for (const schema::Slot& slot : member.op.input()) target.inputs.push_back(slot.name());
  for (const schema::Slot& slot : member.op.output()) target.outputs.push_back(slot.name());
  absl::c_copy(member.op.unused_output(), std::back_inserter(target.outputs));
  target.AddAttrs(member);
  return target;
}

Target TargetOf(const schema::Alias& alias) {
  Target target = {.types = TypesOf(alias),
                   .inputs = {alias.input().begin(), alias.input().end()},
                   .outputs = {"Out"}};
  for (const std::string& name : alias.attr()) target.attrs[name];
  return target;
}

// Writes one PirRule, and throws at a name that the target lacks.
class RuleWriter {
 public:
  RuleWriter(const schema::Pir& pir, const Target& target, ArrayWriter& arrays)
      : pir_(pir), target_(target), arrays_(arrays) {
    const auto named = Or(pir.operand(), target.inputs);
    for (const auto* list : {&pir.promote(), &pir.refuse()}) {
      for (const std::string& name : *list) Require(absl::c_linear_search(named, name), name);
    }
    Require(!pir.has_as() || absl::c_linear_search(target.types, pir.as()), pir.as());
    Require(!pir.expand() || target.is_composite, "a composite's `expand`");
    Require(pir.has_function() || (pir.reads().empty() && !pir.passes_attrs()), "no function");
    for (const std::string& name : named) operands_.push_back(Operand(name));
    for (const std::string& name : Or(pir.result(), target.outputs))
      results_.push_back(Result(name, named));
    for (const auto& rename : pir.rename()) {
      Require(target.attrs.contains(rename.to()) || target.fixed.contains(rename.to()),
              rename.to());
      renames_.push_back(Braced({Quote(rename.from()), Quote(rename.to())}));
    }
    for (const std::string& name : pir.drop()) renames_.push_back(Braced({Quote(name), "{}"}));
    for (const schema::Setting& setting : pir.set()) settings_.push_back(Setting(setting));
  }

  std::string Rule(const std::string& name) {
    const bool is_type = absl::c_linear_search(target_.types, name);
    return Braced({Quote(name),
                   Quote(pir_.has_as() ? pir_.as()
                         : is_type     ? name
                                       : target_.types[0]),
                   arrays_.Array("OperandRule", operands_), arrays_.Array("ResultRule", results_),
                   arrays_.Array("Rename", renames_), arrays_.Array("Setting", settings_),
                   pir_.has_function() ? pir_.function() : "nullptr", arrays_.Strings(pir_.reads()),
                   Boolean(pir_.passes_attrs()), Boolean(pir_.expand())});
  }

  static std::vector<std::string> Or(const google::protobuf::RepeatedPtrField<std::string>& given,
                                     const std::vector<std::string>& fallback) {
    return given.empty() ? fallback : std::vector<std::string>(given.begin(), given.end());
  }

 private:
  void Require(bool holds, const std::string& what) const {
    if (!holds)
      throw std::runtime_error("a `pir` of " + target_.types[0] + " does not fit the op: " + what);
  }

  std::string Operand(const std::string& name) const {
    if (name.empty()) return "{}";
    const auto attr = target_.attrs.find(name);
    if (attr == target_.attrs.end()) {
      const bool known =
          absl::c_linear_search(target_.inputs, name) || target_.attr_inputs.contains(name);
      Require(known != absl::c_linear_search(pir_.refuse(), name), name);
      return Braced({".slot = " + Quote(name),
                     ".promote = " + Boolean(absl::c_linear_search(pir_.promote(), name))});
    }
    std::string tensor;
    std::string list;
    for (absl::string_view from : attr->second.from()) {
      std::string& slot = absl::ConsumeSuffix(&from, "[]") ? list : tensor;
      slot = std::string(from);
    }
    return Braced({".slot = " + Quote(tensor.empty() ? list : tensor),
                   ".list_slot = " + Quote(list), ".attr = " + Quote(name)});
  }

  // Paddle wants an output such as MeanOut to be the very variable that Mean is.
  std::string Result(const std::string& name, const std::vector<std::string>& operands) const {
    Require(name.empty() || !target_.lists_outputs || absl::c_linear_search(target_.outputs, name),
            name);
    const auto updated = name.size() > 3 && name.ends_with("Out")
                             ? absl::c_find(operands, name.substr(0, name.size() - 3))
                             : operands.end();
    return Braced(
        {Quote(name), absl::StrCat(updated == operands.end() ? -1 : updated - operands.begin())});
  }

  std::string Setting(const schema::Setting& setting) const {
    Require(target_.attrs.contains(setting.name()), setting.name());
    absl::string_view text = setting.value();
    if (text == "true" || text == "false")
      return Braced({Quote(setting.name()), "AttrType::kBool", text == "true" ? "1" : "0"});
    const bool list = absl::ConsumePrefix(&text, "[") && absl::ConsumeSuffix(&text, "]");
    int number = 0;
    Require(absl::SimpleAtoi(text, &number), setting.value());
    return Braced(
        {Quote(setting.name()), list ? "AttrType::kInts" : "AttrType::kInt", absl::StrCat(number)});
  }

  const schema::Pir& pir_;
  const Target& target_;
  ArrayWriter& arrays_;
  Items operands_;
  Items results_;
  Items renames_;
  Items settings_;
};

}  // namespace

std::string WritePirRules(const std::vector<Family>& families) {
  std::map<std::string, const Member*> members;
  for (const Family& family : families) {
    for (const Member* member : family.Members()) members[member->op.type()] = member;
  }
  ArrayWriter arrays;
  std::map<std::string, std::string> rules;  // By name, for a binary search.
  const auto add = [&](const auto& entry, Target target) {
    if (entry.has_like()) target.AddAttrs(*members.at(entry.like()));
    for (const schema::Pir& pir : entry.pir()) {
      RuleWriter writer(pir, target, arrays);
      for (const std::string& name : RuleWriter::Or(pir.name(), {entry.type()})) {
        if (!rules.emplace(name, writer.Rule(name)).second)
          throw std::runtime_error("two ops have the PIR name " + name);
      }
    }
  };
  std::string includes;
  for (const Family& family : families) {
    absl::StrAppend(&includes, "#include \"ops/", family.name, "/args.h\"\n");
    for (const Member* member : family.Members()) add(member->op, TargetOf(*member));
    for (const schema::Alias& alias : family.files.alias()) add(alias, TargetOf(alias));
  }
  Items sorted;
  for (const auto& [name, rule] : rules) sorted.push_back(rule);
  const std::string table = arrays.Array("Rule", sorted);
  return absl::StrCat(kBanner, "#include \"framework/io/pir/rule.h\"\n", includes,
                      "\nnamespace lode::pir {\nnamespace {\n\n", arrays.text(),
                      "\n}  // namespace\n\nabsl::Span<const Rule> Rules() { return ", table,
                      "; }\n\n}  // namespace lode::pir\n");
}

}  // namespace lode::opgen
