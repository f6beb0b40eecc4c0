#include <sstream>

#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

void WriteGradientStruct(std::ostream& out, const schema::Op& op) {
  std::ostringstream fields;
  std::ostringstream binding;
  const auto add = [&](const auto& slots, const std::string& type, const char* list) {
    for (int i = 0; i < slots.size(); ++i) {
      fields << "  const " << (slots[i].list() ? "std::vector<" + type + ">" : type) << "& "
             << slots[i].field() << ";\n";
      binding << "call." << list << '[' << i << (slots[i].list() ? "], " : "][0], ");
    }
  };
  add(op.input(), "ForwardInput", "inputs");
  add(op.output(), "ForwardOutput", "outputs");
  const std::string name = op.name() + "Gradient";
  const std::string attrs = "const " + op.name() + "Attrs";
  out << "struct " << name << " {\n  static " << name
      << " Of(const GradientCall& call) {\n    return {" << binding.str() << "*static_cast<"
      << attrs << "*>(call.attrs), call};\n  }\n\n"
      << fields.str() << "  " << attrs << "& attrs;\n  const GradientCall& call;\n};\n\n"
      << "void Differentiate(const " << name << "& op);\n\n";
}

}  // namespace

std::string WriteGradients(const Family& family) {
  std::ostringstream out;
  out << kBanner
      << "#pragma once\n\n#include \"ops/transforms/gradients/gradient.h\"\n#include \"ops/"
      << family.name << "/args.h\"\n\nnamespace lode::kernels {\n\n";
  for (const Group& group : family.groups) {
    if (group.AnyMemberHas(schema::GRADIENT)) WriteGradientStruct(out, group.entry);
  }
  out << "}  // namespace lode::kernels\n" << WriteAuxiliaryBuilders(family);
  return out.str();
}

}  // namespace lode::opgen
