#include <map>
#include <sstream>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

constexpr char kReferenceIntro[] = R"(# Ops

`make docs` writes this page from the schemas in `ops/`.

Each op has a function in `lode::ops`, named as in the C++ column. The dtypes are those of the first input; `float` is
float32 and float64, `index` is int32 and int64, and `number` is all four. An op with no CUDA dtypes runs on the CPU
whatever its guard, and `lode plan` shows that. A view only relabels its input, wherever that lives. The gradient
is `flat` where it is zero, and `CUDA` where it has a kernel of its own that runs there too. Gradients also pass through
loops and branches. A composite stands for a few other ops, and has their dtypes, places and gradients.
)";

std::string DTypeWords(const google::protobuf::RepeatedField<int>& sets) {
  return absl::StrJoin(sets, ", ", [](std::string* out, int set) {
    *out += absl::AsciiStrToLower(schema::DTypes_Name(set));
  });
}

std::string Cell(const std::string& text) { return absl::StrReplaceAll(text, {{"|", "\\|"}}); }

std::string GradientWord(const schema::Op& op) {
  if (Has(op, schema::FLAT)) return "flat";
  if (!op.backward().cuda().empty()) return "CUDA";
  return op.has_backward() || Has(op, schema::GRADIENT) || Has(op, schema::VIEW) ? "yes" : "";
}

template <class Entry>
std::string TypesCell(const Entry& entry) {
  return "`" + absl::StrJoin(TypesOf(entry), "`, `") + "`";
}

// Only the names that differ from those in older files.
std::string PirCell(const schema::Op& op) {
  std::vector<std::string> names;
  for (const schema::Pir& pir : op.pir()) {
    for (const std::string& name : pir.name()) {
      if (!absl::c_linear_search(TypesOf(op), name)) names.push_back("`" + name + "`");
    }
  }
  return absl::StrJoin(names, ", ");
}

std::string Row(const schema::Op& op) {
  const std::string function =
      Has(op, schema::CONTROL) ? "`While`, `Cond`, `TensorArray`" : "`" + op.name() + "`";
  const std::vector<std::string> cells = {TypesCell(op),
                                          PirCell(op),
                                          function,
                                          op.has_function() ? "composite" : DTypeWords(op.dtypes()),
                                          Has(op, schema::VIEW) ? "view" : DTypeWords(op.cuda()),
                                          GradientWord(op),
                                          Cell(op.doc())};
  return "| " + absl::StrJoin(cells, " | ") + " |\n";
}

}  // namespace

std::string WriteReference(const std::vector<Family>& families, const schema::Passes& passes) {
  std::ostringstream out;
  out << kReferenceIntro;
  std::map<std::string, std::string> aliases;
  for (const Family& family : families) {
    std::map<std::string, std::string> rows;
    for (const Group& group : family.groups) {
      if (Has(group.entry, schema::INTERNAL) || Has(group.entry, schema::AUXILIARY)) continue;
      for (const Member& member : group.members) rows[member.op.type()] = Row(member.op);
    }
    for (const Member& composite : family.composites) rows[composite.op.type()] = Row(composite.op);
    for (const schema::Alias& alias : family.files.alias()) aliases[TypesCell(alias)] = alias.doc();
    if (rows.empty()) continue;
    out << "\n## " << CamelCase(family.name) << "\n\n"
        << "| In files | In Paddle 3 | In C++ | CPU | CUDA | Gradient | Meaning "
           "|\n|---|---|---|---|---|---|---|\n";
    for (const auto& [type, row] : rows) out << row;
  }
  out << "\n## Other spellings\n\nThese are translated into the ops above when a program is "
         "compiled.\n\n| In files | Becomes |\n|---|---|\n";
  for (const auto& [types, doc] : aliases) out << "| " << types << " | " << Cell(doc) << " |\n";
  out << "\n## Passes\n\nThe optimised path rewrites a program with these, in this order. "
         "`--skip-pass` "
         "takes their names.\n\n| Pass | What it does | Also skipped with |\n|---|---|---|\n";
  for (const schema::Pass& pass : passes.pass()) {
    out << "| `" << pass.name() << "` | " << Cell(pass.doc()) << " | "
        << (pass.has_needs() ? "`" + pass.needs() + "`" : "") << " |\n";
  }
  return out.str();
}

}  // namespace lode::opgen
