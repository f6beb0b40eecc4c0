// Holds each rule for Paddle 3's ops to the schema of the op that it makes.
#include <gtest/gtest.h>

#include <set>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "framework/base/status.h"
#include "framework/io/pir/rules.h"
#include "framework/op/registry.h"

namespace lode::test {
namespace {
namespace pir_rules {

using Names = std::vector<std::string>;
using Halves = std::pair<std::string, std::string>;

Names Split(std::string_view text, char separator = ' ') {
  return absl::StrSplit(std::string(text), separator, absl::SkipEmpty());
}

// What an op or an alias implements. An alias does not list its outputs.
struct Target {
  bool HasInput(const std::string& slot) const {
    return alias != nullptr ? absl::c_linear_search(alias->inputs, slot)
                            : def->InputIndex(slot) >= 0;
  }
  bool HasOutput(const std::string& slot) const {
    return alias != nullptr || def->OutputIndex(slot) >= 0 ||
           absl::c_linear_search(def->unused_outputs, slot);
  }
  bool HasAttr(const std::string& name) const {
    return (alias != nullptr && absl::c_linear_search(alias->attrs, name)) ||
           (def != nullptr &&
            (def->FindAttr(name) != nullptr ||
             std::ranges::count(def->extra_attrs, name, &ExtraAttrDef::name) > 0));
  }
  bool AttrNamesVariables(const std::string& name) const {
    return def != nullptr && def->InputIndex(name) >= 0;
  }

  const AliasDef* alias;
  const OpDef* def;
};

Names MistakesIn(const pir::Rule& rule, const std::string& type) {
  const OpDef* def = FindOp(type);
  const AliasDef* alias = def == nullptr ? FindAlias(type) : nullptr;
  if (def != nullptr ? def->traits.internal : alias == nullptr) return {"no op " + type};
  const Target target = {alias, alias != nullptr ? FindOp(alias->like) : def};
  Names mistakes;
  const auto need = [&](bool has, const char* what, const std::string& name) {
    if (!has) mistakes.push_back(Cat("no ", what, " ", name));
  };
  for (const std::string& word : Split(rule.operands)) {
    if (word == "-") continue;
    if (word.starts_with('?')) {
      need(!target.HasInput(word.substr(1)), "need to refuse", word);
      continue;
    }
    if (word.find('=') == std::string::npos) {
      const std::string slot(absl::StripSuffix(word, "!"));
      need(target.HasInput(slot), "input", slot);
      continue;
    }
    const auto [attr, slots] = Halves(absl::StrSplit(word, '='));
    need(target.HasAttr(attr), "attribute", attr);
    if (slots.empty()) need(target.AttrNamesVariables(attr), "variables for", attr);
    for (const std::string& slot : Split(slots, ',')) need(target.HasInput(slot), "input", slot);
  }
  for (const std::string& word : Split(rule.results)) {
    const auto [slot, operand] = Halves(absl::StrSplit(word, '='));
    need(slot == "-" || target.HasOutput(slot), "output", slot);
    need(operand.empty() || std::stoul(operand) < Split(rule.operands).size(), "operand", operand);
  }
  for (const std::string& word : Split(rule.attrs)) {
    const bool added = word.find('=') != std::string::npos;
    const auto [left, right] = Halves(absl::StrSplit(word, added ? '=' : '>'));
    const std::string& name = added ? left : right;
    need(name.empty() || target.HasAttr(name), "attribute", name);
  }
  return mistakes;
}

TEST(PirRules, NameOnlyWhatTheSchemasHave) {
  std::set<std::string> seen;
  for (const pir::Rule& rule : pir::Rules()) {
    for (const std::string& word : Split(rule.ops)) {
      const auto [from, to] = Halves(absl::StrSplit(word, '>'));
      EXPECT_TRUE(seen.insert(from).second) << from << " has two rules";
      EXPECT_EQ(MistakesIn(rule, to.empty() ? from : to), Names()) << "in the rule for " << word;
    }
  }
  EXPECT_TRUE(seen.contains("conv2d"));
}

TEST(PirRules, AMistakeInARuleIsFound) {
  EXPECT_EQ(MistakesIn({}, "warp"), Names{"no op warp"});
  EXPECT_EQ(MistakesIn({"", "Z! bias= k=K", "Y=3", "a>b c=true"}, "scale"),
            (Names{"no input Z", "no variables for bias", "no attribute k", "no input K",
                   "no output Y", "no operand 3", "no attribute b", "no attribute c"}));
  EXPECT_EQ(MistakesIn({"", "X Matrix"}, "mv"), Names{"no input Matrix"});
}

}  // namespace pir_rules
}  // namespace
}  // namespace lode::test
