// Small saved models for the tests of the `lode` program.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "executor/checkpoint.h"
#include "executor/plan.h"
#include "framework/io/model.h"
#include "ops/ops.h"
#include "tests/support/tensors.h"
#include "tests/tools/process.h"

namespace lode::test {

class CliTest : public testing::Test {
 protected:
  // Returns the prefix.
  std::string Save(const ProgramBuilder& builder, const std::vector<Var>& fetches) {
    Scope scope;
    EXPECT_OK(RunOnce(builder.startup(), scope));
    std::string prefix = folder_ / Cat("model", saved_++);
    EXPECT_OK(SaveModel(prefix, Must(builder.Build(fetches)), scope.tensors()));
    return prefix;
  }

  static void SaveWithState(const std::string& prefix, const ProgramBuilder& builder,
                            const std::vector<Var>& fetches = {}) {
    Scope scope;
    ASSERT_OK(RunOnce(builder.startup(), scope));
    ASSERT_OK(SaveCheckpoint(prefix, Must(builder.Build(fetches)), scope));
  }

  // What comes before the values in a .npy file with this short header.
  static std::string NpyStart(const std::string& dict) {
    return std::string("\x93NUMPY\x01\0", 8) + static_cast<char>(dict.size()) + '\0' + dict;
  }

  // Its output is its input, "x".
  std::string EchoModel(DType dtype, const Shape& shape, int lod_level = 0) {
    ProgramBuilder builder;
    return Save(builder, {builder.Input("x", shape, dtype, lod_level)});
  }

  // Gives [4 * id, 4 * id + 2] for each of the ragged "ids", which are below 5.
  std::string TableModel(const std::string& guard_of_scale = "") {
    ProgramBuilder builder;
    const Var ids = builder.Input("ids", {-1}, DType::kInt64, /*lod_level=*/1);
    const Var table =
        builder.Parameter({5, 2}, DType::kFloat32, {"table", Initializer::Values(Iota({5, 2}))});
    const Var rows = ops::LookupTable(table, ids);
    const DeviceGuard guard(builder, guard_of_scale);
    return Save(builder, {ops::Scale(rows, {.scale = 2})});
  }

  std::string File(const std::string& name, const std::string& bytes) {
    WriteWholeFile(folder_ / name, bytes);
    return folder_ / name;
  }

  TempFolder folder_;

 private:
  int saved_ = 0;
};

}  // namespace lode::test
