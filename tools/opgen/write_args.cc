#include <set>
#include <sstream>

#include <algorithm>
#include "absl/strings/str_cat.h"
#include "tools/opgen/attr_types.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

void WriteEnum(std::ostream& out, const std::string& name, const std::vector<std::string>& values) {
  out << "enum class " << name << " : int {\n";
  for (const std::string& value : values) out << "  " << value << ",\n";
  out << "};\n\ntemplate <class Visitor>\ndecltype(auto) Visit(" << name
      << " value, Visitor&& visit) {\n  switch (value) {\n";
  for (const std::string& value : values) {
    out << "    " << (value == values.back() ? "default" : absl::StrCat("case ", name, "::", value))
        << ": return visit(Is<" << name << "::" << value << ">{});\n";
  }
  out << "  }\n}\n\n";
}

void WriteAttrsStruct(std::ostream& out, const Group& group) {
  const std::string& name = group.entry.name();
  if (!group.forward.empty()) {
    out << "using " << name << "Attrs = " << group.forward << "Attrs;\n\n";
    return;
  }
  if (group.has_variants()) {
    std::vector<std::string> kinds;
    kinds.reserve(group.members.size());
    for (const Member& member : group.members) kinds.push_back("k" + member.op.name());
    WriteEnum(out, name + "Kind", kinds);
  }
  out << "struct " << name << "Attrs {\n";
  if (group.has_variants()) out << "  " << name << "Kind kind = {};\n";
  for (const schema::Attr& attr : group.fields) {
    const AttrSpelling spelling = Spell(attr);
    out << "  " << spelling.field_type << ' ' << attr.field() << " = " << spelling.field_value
        << ";\n";
  }
  out << "};\n\n";
}

void WriteArgsStruct(std::ostream& out, const schema::Op& op) {
  std::ostringstream fields;
  std::ostringstream binding;
  const auto add = [&](const schema::Slot& slot, bool input, const std::string& index) {
    const std::string operand = input ? "const Operand" : "Operand";
    const std::string list = input ? "InputList" : "OutputList";
    fields << "  " << (slot.list() ? list : operand + (slot.optional() ? "*" : "&")) << ' '
           << slot.field() << ";\n";
    binding << "call."
            << (slot.list()       ? "list("
                : slot.optional() ? "optional("
                                  : "required(")
            << index << "), ";
  };
  for (int i = 0; i < op.input_size(); ++i) add(op.input(i), true, std::to_string(i));
  for (int i = 0; i < op.output_size(); ++i) {
    add(op.output(i), false, "call.first_output + " + std::to_string(i));
  }
  const std::string args = op.name() + "Args";
  const std::string attrs = "const " + op.name() + "Attrs";
  out << "struct " << args << " {\n  static " << args << " Of(const OpCall& call) {\n    return {"
      << binding.str() << "*static_cast<" << attrs << "*>(call.attrs), *call.scratch};\n  }\n\n"
      << fields.str() << "  " << attrs << "& attrs;\n  Scratch& scratch;\n};\n\n";
}

void WriteDeclarations(std::ostream& out, const Group& group) {
  const std::string args = "(const " + group.entry.name() + "Args& op";
  if (group.forward.empty()) out << "absl::Status Infer" << args << ");\n";
  const bool copies = Has(group.entry, schema::COPIES);
  if (Has(group.entry, schema::CONTROL)) {
    out << "absl::Status RunControl" << args << ", Control& control);\n";
  } else if (copies) {
    out << "absl::Status RunCopies" << args << ", Copier& copier);\n"
        << "inline absl::Status RunCpu" << args << ") { return RunCopies(op, HostCopier()); }\n";
  } else if (!Has(group.entry, schema::VIEW)) {
    out << "absl::Status RunCpu" << args << ");\n";
  }
  if (group.entry.has_batch()) out << "void " << group.entry.batch() << "(BatchCall& call);\n";
  if (group.AnyMemberHas(schema::TUNED)) out << "absl::Status RunTuned" << args << ");\n";
  if (group.has_cuda()) {
    out << (copies ? "inline " : "") << "absl::Status RunCuda" << args << ", cuda::Context& gpu)"
        << (copies ? " {\n  return WithGpuCopier(gpu, [&](Copier& c) { return RunCopies(op, c); "
                     "});\n}\n"
                   : ";\n");
  }
  out << '\n';
}

// The functions that entries name. Several entries may share one.
void WriteNamedFunctions(std::ostream& out, const Family& family) {
  std::set<std::string> declarations;
  std::set<std::string> translators;
  const auto add_translators = [&](const auto& entry) {
    for (const schema::Pir& pir : entry.pir()) {
      if (pir.has_function()) translators.insert(pir.function());
    }
  };
  for (const schema::Alias& alias : family.aliases) {
    declarations.insert("absl::Status " + alias.function() + "(Translation& translation);\n");
    add_translators(alias);
  }
  for (const Member* member : family.Members()) {
    const schema::Op& op = member->op;
    for (const std::string& cost : {op.cost().multiply_adds(), op.cost().touched()}) {
      if (!cost.empty()) declarations.insert("double " + cost + "(const CostCall& op);\n");
    }
    if (op.layout().has_function())
      declarations.insert("std::optional<AttrMap> " + op.layout().function() +
                          "(const Node& node);\n");
    add_translators(op);
  }
  for (const std::string& declaration : declarations) out << declaration;
  out << "\n}  // namespace lode::kernels\n\nnamespace lode::pir {\n";
  for (const std::string& name : translators)
    out << "void " << name << "(const Op& op, Translator& t);\n";
  out << "}  // namespace lode::pir\n";
}

}  // namespace

std::string WriteArgs(const Family& family) {
  std::ostringstream out;
  out << kBanner << "#pragma once\n\n#include \"framework/op/kernel.h\"\n";
  const auto copies = [](const Group& group) { return Has(group.entry, schema::COPIES); };
  if (std::ranges::any_of(family.groups, copies))
    out << "#include \"ops/shape/kernels/copier.h\"\n";
  for (const std::string& header : family.files.include())
    out << "#include " << Quote(header) << '\n';
  out << "\nnamespace lode::kernels {\n\n";
  for (const schema::Enum& declared : family.files.enum_()) {
    std::vector<std::string> values;
    for (const std::string& value : declared.value()) values.push_back(Enumerator(value));
    WriteEnum(out, declared.name(), values);
  }
  for (const Group& group : family.groups) {
    WriteAttrsStruct(out, group);
    WriteArgsStruct(out, group.entry);
    WriteDeclarations(out, group);
  }
  WriteNamedFunctions(out, family);
  return out.str();
}

}  // namespace lode::opgen
