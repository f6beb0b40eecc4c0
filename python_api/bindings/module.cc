#include "bindings.h"
#include "framework/base/status.h"

namespace lode::python {

void Check(const absl::Status& status) {
  if (status.ok()) return;
  PyObject* type = absl::IsInvalidArgument(status)     ? PyExc_ValueError
                   : absl::IsNotFound(status)          ? PyExc_FileNotFoundError
                   : absl::IsResourceExhausted(status) ? PyExc_MemoryError
                   : absl::IsDeadlineExceeded(status)  ? PyExc_TimeoutError
                   : absl::IsUnimplemented(status)     ? PyExc_NotImplementedError
                                                       : PyExc_RuntimeError;
  // An exception that is pending is what stopped the run.
  if (PyErr_Occurred() == nullptr) PyErr_Format(type, "%s", std::string(status.message()).c_str());
  throw nb::python_error();
}

DType DTypeNamed(const std::string& name) {
  const std::optional<DType> dtype = DTypeFromName(name);
  if (dtype) return *dtype;
  std::string known;
  for (const DType each : kAllDTypes) known += Cat(known.empty() ? "" : ", ", each);
  throw nb::value_error(Cat("Lode has no dtype ", name, "; use one of ", known).c_str());
}

Var Named(ProgramBuilder& builder, const std::string& name) {
  const Var var = builder.Find(name);
  if (!var.valid()) Check(Invalid("the program has no variable '", name, "'"));
  return var;
}

Names NamesOf(const Vars& vars) {
  Names names;
  for (const Var& var : vars) names.push_back(var.name());
  return names;
}

Vars VarsOf(ProgramBuilder& builder, const Names& names) {
  Vars vars;
  for (const std::string& name : names) vars.push_back(Named(builder, name));
  return vars;
}

}  // namespace lode::python

NB_MODULE(_core, module) {
  nanobind::set_leak_warnings(false);  // A daemon thread keeps what it holds at exit.
  lode::python::BindTensors(module);
  lode::python::BindBuilder(module);
  lode::python::BindLayers(module);
  lode::python::BindRuntime(module);
  lode::python::BindTraining(module);
  lode::python::BindCheckpoints(module);
  lode::python::BindTables(module);
  lode::python::BindDistributed(module);
  lode::python::BindData(module);
  lode::python::BindBatching(module);
}
