// A small training step with made-up gradients, for the tests of how state is updated.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {

inline void AddSgd(ProgramBuilder& b, const Var& parameter, const Var& gradient,
                   const Var& rows = {}) {
  ProgramBuilder::Inputs inputs = {
      {"Param", {parameter}},
      {"Grad", {gradient}},
      {"LearningRate", {b.State("rate", {1}, DType::kFloat32, Initializer::Constant(0.5))}}};
  if (rows.valid()) inputs["Rows"] = {rows};
  b.AppendOp("sgd", inputs);
}

// Of the lookup, the dense layer, the table's update and the weight's.
using StepGuards = std::array<std::string, 4>;

inline std::vector<StepGuards> AllStepGuards() {
  const std::string places[] = {"cpu", "gpu:0", "gpu:1"};
  std::vector<StepGuards> all(81);
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = {places[i % 3], places[i / 3 % 3], places[i / 9 % 3], places[i / 27]};
  }
  return all;
}

// Looks up the distinct "ids" in "table", [50, 4], multiplies by "w", and updates both.
struct SparseStep {
  explicit SparseStep(const StepGuards& guards = {}) {
    const Var ids = b.Input("ids", {-1}, DType::kInt64);
    const Var table =
        b.Parameter({50, 4}, DType::kFloat32, {"table", Initializer::Values(Random({50, 4}))});
    const Var w = b.Parameter({16}, DType::kFloat32, {"w", Initializer::Values(Random({16}, 1))});
    const DeviceGuard lookup(b, guards[0]);
    const Var rows = ops::LookupTable(table, ids);
    const DeviceGuard dense(b, guards[1]);
    const Var y = ops::Tanh(ops::Matmul(rows, ops::Reshape(w, {4, 4})));
    const Var d_w = ops::Reshape(ops::Matmul(rows, y, {.trans_x = true}), {16});
    test = Must(b.Build({y}));
    const DeviceGuard table_update(b, guards[2]);
    AddSgd(b, table, y, ids);
    const DeviceGuard weight_update(b, guards[3]);
    AddSgd(b, w, d_w);
    train = Must(b.Build({y}));
  }

  ProgramBuilder b;
  Program test;
  Program train;
};

inline TensorMap StepIds(const std::vector<int64_t>& ids) {
  return {{"ids", Vector<int64_t>(ids)}};
}

inline std::vector<Tensor> ValuesIn(const Scope& scope) {
  std::vector<Tensor> values;
  for (auto& [name, tensor] : scope.tensors()) {
    tensor.mutable_data();  // So that the scope's bytes are not held.
    values.push_back(tensor);
  }
  return values;
}

}  // namespace lode::test
