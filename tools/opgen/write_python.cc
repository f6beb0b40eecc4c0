#include <algorithm>
#include <map>
#include <stdexcept>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "tools/opgen/arrays.h"
#include "tools/opgen/writers.h"

namespace lode::opgen {
namespace {

using Parameter = schema::Python::Parameter;

constexpr char kPrologue[] = R"(# Generated from the schemas in ops/. Do not edit.
from collections.abc import Sequence

from lode import _operands
from lode._ops import op
from lode._variable import Variable
)";

std::string Annotation(const schema::Attr& attr) {
  using Attr = schema::Attr;
  // clang-format off
  switch (attr.type()) {
    case Attr::BOOLEAN: return "bool";
    case Attr::INT: case Attr::LONG: return "int";
    case Attr::FLOAT: case Attr::FLOAT64: return "float";
    case Attr::STRING: case Attr::ENUM: return "str";
    case Attr::INTS: case Attr::LONGS: return "Sequence[int]";
    case Attr::FLOATS: case Attr::FLOAT64S: return "Sequence[float]";
    default: throw std::runtime_error(attr.name() + " needs a Python function that is written by hand");
  }
  // clang-format on
}

std::string Literal(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"true", "True"}, {"false", "False"}, {"{", "("}, {"}", ",)"}, {"{}", "()"}});
}

std::string DefaultOf(const schema::Attr& attr) {
  if (!attr.has_default_()) return "";
  return Annotation(attr) == "str" ? Quote(attr.default_()) : Literal(attr.default_());
}

class PythonFunction {
 public:
  PythonFunction(const schema::Op& op, const schema::Python& python) : op_(op), python_(python) {
    for (const Parameter& parameter : python.parameter()) Add(parameter);
    if (python.parameter().empty()) AddAll();
    for (const schema::Setting& setting : python.set()) {
      if (std::ranges::count(op.attr(), setting.name(), &schema::Attr::name) == 0)
        Reject(setting.name());
      attrs_.push_back(Quote(setting.name()) + ": " + Literal(setting.value()));
    }
    if ((python.has_numbers() || python.broadcast()) && operands_.size() != 2)
      Reject("`numbers` and `broadcast` need two inputs");
  }

  std::string Definition(const std::string& name) const {
    std::string text =
        absl::StrCat("def ", name, "(", absl::StrJoin(parameters_, ", "),
                     ", name: str | None = None) -> Variable:\n    ", Quote(op_.doc()), "\n");
    if (python_.has_numbers()) {
      const std::string both = absl::StrJoin(operands_, ", ");
      const std::string meeting = schema::Python::Numbers_Name(python_.numbers());
      absl::StrAppend(&text, "    ", both, " = _operands.as_variables(", both, ", _operands.",
                      absl::AsciiStrToLower(meeting), ")\n");
    }
    if (python_.broadcast()) {
      const std::string both = absl::StrJoin(operands_, ", ");
      absl::StrAppend(&text, "    ", both, " = _operands.broadcast(", both, ")\n");
    }
    if (python_.has_on_bool()) {
      absl::StrAppend(&text, "    if _operands.is_bool(", operands_[0], "):\n        return op(",
                      Quote(python_.on_bool()), ", ", Braced(inputs_), ")\n");
    }
    return absl::StrCat(text, "    return op(", Quote(op_.type()), ", ", Braced(inputs_),
                        attrs_.empty() ? "" : ", **" + Braced(attrs_), ")\n");
  }

 private:
  [[noreturn]] void Reject(const std::string& what) const {
    throw std::runtime_error("a `python` of " + op_.type() + " does not fit the op: " + what);
  }

  void AddAll() {
    Parameter parameter;
    for (const schema::Slot& slot : op_.input()) {
      parameter.set_name(slot.field());
      if (!slot.optional()) Add(parameter);
    }
    for (const schema::Attr& attr : op_.attr()) {
      parameter.set_name(attr.field());
      if (std::ranges::count(python_.set(), attr.name(), &schema::Setting::name) == 0)
        Add(parameter);
    }
  }

  void Add(const Parameter& parameter) {
    const std::string& name = parameter.name();
    const auto matches = [&](const auto& part) {
      return parameter.has_of() ? part.name() == parameter.of() : part.field() == name;
    };
    if (const auto slot = absl::c_find_if(op_.input(), matches); slot != op_.input().end()) {
      parameters_.push_back(absl::StrCat(name, slot->list() ? ": Sequence[Variable]" : ": Variable",
                                         python_.has_numbers() ? " | float" : "",
                                         slot->optional() ? " | None = None" : ""));
      inputs_.push_back(Quote(slot->name()) + ": " + name);
      operands_.push_back(name);
      return;
    }
    const auto attr = absl::c_find_if(op_.attr(), matches);
    if (attr == op_.attr().end()) Reject(name);
    const std::string value = parameter.has_default_() ? parameter.default_() : DefaultOf(*attr);
    parameters_.push_back(
        absl::StrCat(name, ": ", Annotation(*attr), value.empty() ? "" : " = ", value));
    attrs_.push_back(Quote(attr->name()) + ": " + name);
  }

  const schema::Op& op_;
  const schema::Python& python_;
  Items parameters_;
  Items operands_;
  Items inputs_;
  Items attrs_;
};

bool IsIn(const schema::Python& python, schema::Python::Module module) {
  return python.module().empty() ? module == schema::Python::TENSOR
                                 : absl::c_linear_search(python.module(), module);
}

}  // namespace

std::string WritePython(const std::vector<Family>& families, schema::Python::Module module) {
  std::map<std::string, std::string> functions;
  for (const Family& family : families) {
    for (const Member* member : family.Members()) {
      for (schema::Python python : member->op.python()) {
        if (!IsIn(python, module)) continue;
        if (python.name().empty()) python.add_name(member->op.type());
        for (const std::string& name : python.name()) {
          if (!functions.emplace(name, PythonFunction(member->op, python).Definition(name)).second)
            throw std::runtime_error("two ops have the Python name " + name);
        }
      }
    }
  }
  std::string names;
  std::string definitions;
  for (const auto& [name, definition] : functions) {
    absl::StrAppend(&names, "    ", Quote(name), ",\n");
    absl::StrAppend(&definitions, "\n\n", definition);
  }
  return absl::StrCat(kPrologue, "\n__all__ = [\n", names, "]\n", definitions);
}

}  // namespace lode::opgen
