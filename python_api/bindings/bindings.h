// What the parts of the module lode._core share. The package in ../lode is its only user, so it
// deals in plain values: dtypes, places and variables are their names.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <vector>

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

// The same for work that lets other Python threads run meanwhile.
template <class Work>
auto CheckWithoutGil(const Work& work) {
  return Check([&] {
    const nb::gil_scoped_release released;
    return work();
  }());
}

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
void BindDistributed(nb::module_& module);

}  // namespace lode::python
