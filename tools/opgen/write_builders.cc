#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "tools/opgen/attr_types.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

// Required inputs and attributes are arguments; the rest are fields of an options struct.
class BuilderFunction {
 public:
  explicit BuilderFunction(const Member& member)
      : op_(member.op), result_count_(op_.output_size()) {
    if (needs_builder()) parameters_.emplace_back("ProgramBuilder& builder");
    for (const schema::Slot& slot : op_.input()) {
      AddInput(slot.name(), slot.field(), slot.list(), slot.optional());
    }
    for (const schema::Attr& attr : op_.attr()) AddAttr(attr);
    for (const AttrInput& input : member.attr_inputs) {
      const std::string field = SnakeCase(input.name);
      if (input.is_variable) continue;
      AddInput(input.name, field == op_.attr(input.attr).field() ? field + "_var" : field,
               input.list, /*optional=*/true);
    }
    if (has_output_list()) parameters_.emplace_back("int output_count");
    // An op that only sometimes updates some state, which the caller has anyway, does not return
    // it.
    const auto is_left_out = [](const schema::Slot& slot) {
      return slot.optional() && slot.has_updates();
    };
    while (!op_.output(0).has_updates() && is_left_out(op_.output(result_count_ - 1)))
      --result_count_;
  }

  std::string Declaration() const { return Types() + Signature(/*with_defaults=*/true) + ";\n\n"; }
  std::string Definition() const { return Signature(/*with_defaults=*/false) + Body(); }
  std::string InlineDefinition() const {
    return Types() + "inline " + Signature(/*with_defaults=*/true) + Body();
  }

 private:
  std::string Types() const {
    std::string text;
    if (!options_.empty()) text += "struct " + op_.name() + "Options {\n" + options_ + "};\n";
    if (result_count_ > 1) {
      text += "struct " + ReturnType() + " {\n";
      for (int i = 0; i < result_count_; ++i) {
        text += "  " + VarType(op_.output(i).list()) + " " + op_.output(i).field() + ";\n";
      }
      text += "};\n";
    }
    return text + "// " + op_.doc() + "\n";
  }

  std::string Body() const {
    std::vector<std::string> results;
    results.reserve(result_count_);
    for (int i = 0; i < result_count_; ++i) {
      results.push_back(absl::StrCat("outputs[", i, op_.output(i).list() ? "]" : "][0]"));
    }
    return absl::StrCat(" {\n  const auto outputs = internal::AppendOp(\n      ",
                        needs_builder() ? "&builder, " : "nullptr, ", Quote(op_.type()), ", {",
                        inputs_, "},\n      {", attrs_, "},\n      ",
                        has_output_list() ? "output_count" : "1", ", where);\n  return ",
                        results.size() > 1 ? "{" : "", absl::StrJoin(results, ", "),
                        results.size() > 1 ? "}" : "", ";\n}\n\n");
  }

  static std::string VarType(bool list) { return list ? "std::vector<Var>" : "Var"; }

  bool needs_builder() const { return op_.input().empty() || op_.input(0).optional(); }

  bool has_output_list() const {
    return std::any_of(op_.output().begin(), op_.output().end(),
                       [](const schema::Slot& slot) { return slot.list(); });
  }

  void AddInput(const std::string& slot, const std::string& field, bool list, bool optional) {
    if (optional) {
      options_ += "  " + VarType(list) + " " + field + " = {};\n";
    } else {
      parameters_.push_back((list ? "const std::vector<Var>& " : "Var ") + field);
    }
    inputs_ += "{" + Quote(slot) + ", " + (optional ? "options." : "") + field + "}, ";
  }

  void AddAttr(const schema::Attr& attr) {
    const AttrSpelling spelling = Spell(attr);
    if (attr.has_default_()) {
      options_ += absl::StrCat("  ", spelling.option_type, " ", attr.field(), " = ",
                               spelling.option_value, ";\n");
    } else {
      parameters_.push_back("const " + spelling.option_type + "& " + attr.field());
    }
    const std::string value = (attr.has_default_() ? "options." : "") + attr.field();
    attrs_ += "{" + Quote(attr.name()) + ", " + MakeAttribute(attr, value) + "}, ";
  }

  std::string ReturnType() const {
    return result_count_ > 1 ? op_.name() + "Result" : VarType(op_.output(0).list());
  }

  std::string Signature(bool with_defaults) const {
    const std::string end = with_defaults ? " = {}" : "";
    std::vector<std::string> parameters = parameters_;
    if (!options_.empty()) parameters.push_back("const " + op_.name() + "Options& options" + end);
    parameters.push_back("SourceLocation where" + end);
    return ReturnType() + " " + op_.name() + "(" + absl::StrJoin(parameters, ", ") + ")";
  }

  const schema::Op& op_;
  int result_count_;
  std::vector<std::string> parameters_;
  std::string options_;
  std::string inputs_;
  std::string attrs_;
};

std::string ForEachOp(absl::Span<const Family> families, bool auxiliary,
                      std::string (BuilderFunction::*write)() const) {
  std::string text = "\nnamespace lode::ops {\n\n";
  for (const Family& family : families) {
    for (const Group& group : family.groups) {
      const schema::Op& op = group.entry;
      if (Has(op, schema::INTERNAL) || !group.forward.empty() ||
          Has(op, schema::AUXILIARY) != auxiliary || (Has(op, schema::CONTROL) && !auxiliary))
        continue;
      for (const Member& member : group.members) text += (BuilderFunction(member).*write)();
    }
    if (auxiliary) continue;
    for (const Member& composite : family.composites) text += (BuilderFunction(composite).*write)();
  }
  return text + "}  // namespace lode::ops\n";
}

}  // namespace

std::string WriteBuilderHeader(const std::vector<Family>& families) {
  return absl::StrCat(kBanner, "// Public API: a builder function for each op.\n#pragma once\n\n",
                      "#include \"framework/builder/program_builder.h\"\n",
                      ForEachOp(families, /*auxiliary=*/false, &BuilderFunction::Declaration));
}

std::string WriteBuilderSource(const std::vector<Family>& families) {
  return absl::StrCat(kBanner, "#include \"ops/ops.h\"\n",
                      ForEachOp(families, /*auxiliary=*/false, &BuilderFunction::Definition));
}

std::string WriteAuxiliaryBuilders(const Family& family) {
  return ForEachOp({&family, 1}, /*auxiliary=*/true, &BuilderFunction::InlineDefinition);
}

}  // namespace lode::opgen
