// What the parts of the module lode._core share. The package in ../lode is its only user, so it
// deals in plain values: dtypes, places and variables are their names.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "lode/lode.h"

namespace lode::python {

namespace nb = nanobind;

using Names = std::vector<std::string>;
using Sizes = std::vector<int64_t>;

// Raises the Python exception that suits an error. Needs the GIL.
void Check(const absl::Status& status);

template <class T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Calls a function of Python's that may wait for the GIL. Once the interpreter is exiting, that
// ends a daemon thread by unwinding its stack, which C++ frames answer by aborting the process. So
// the thread sleeps until the process ends, as Python itself has it do from 3.14.
template <class Call>
void SleepIfExiting(const Call& call) {
  absl::Cleanup sleep = [] {
    while (true) pause();
  };
  call();
  std::move(sleep).Cancel();
}

// Does work that lets other Python threads run meanwhile.
template <class Work>
auto WithoutGil(const Work& work) {
  const absl::Cleanup take_back = [thread = PyEval_SaveThread()] {
    SleepIfExiting([&] { PyEval_RestoreThread(thread); });
  };
  return work();
}

template <class Work>
auto CheckWithoutGil(const Work& work) {
  return Check(WithoutGil(work));
}

// Calls a Python function from C++. Needs the GIL.
template <class Result, class... Arguments>
Result CallBack(nb::handle function, const Arguments&... arguments) {
  const nb::tuple given = nb::make_tuple(arguments...);
  PyObject* result = nullptr;
  SleepIfExiting([&] { result = PyObject_CallObject(function.ptr(), given.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::cast<Result>(nb::steal(result));
}

// Keeps all the digits of an integer.
using Number = std::variant<int64_t, double>;
Initializer FillOf(Number value);

DType DTypeNamed(const std::string& name);
// Raises if there is no such variable.
Var Named(ProgramBuilder& builder, const std::string& name);
Vars VarsOf(ProgramBuilder& builder, const Names& names);
Names NamesOf(const Vars& vars);
// The only one, unless a job has been joined.
Rank OwnRank();

void BindTensors(nb::module_& module);
void BindBuilder(nb::module_& module);
void BindLayers(nb::module_& module);
void BindRuntime(nb::module_& module);
void BindCheckpoints(nb::module_& module);
void BindTraining(nb::module_& module);
void BindTables(nb::module_& module);
void BindDistributed(nb::module_& module);
void BindData(nb::module_& module);
void BindBatching(nb::module_& module);

}  // namespace lode::python
