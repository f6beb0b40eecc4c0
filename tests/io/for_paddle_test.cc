#include "executor/plan.h"
#include "framework/io/model.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

// The dtypes in a slot of the ops of a type.
std::vector<DType> DTypesIn(const Program& program, const char* type, const char* slot) {
  std::vector<DType> dtypes;
  for (const OpDesc& op : program.blocks[0].ops) {
    if (op.type != type) continue;
    for (const std::string& name : op.inputs.at(slot))
      dtypes.push_back(program.FindVar(name)->dtype);
  }
  return dtypes;
}

Program ProgramWith(const std::vector<VarDesc>& vars, std::vector<OpDesc> ops) {
  Program program;
  for (const VarDesc& var : vars) {
    program.blocks[0].vars[var.name] = var;
    if (!var.persistable) program.feeds.push_back(var.name);
  }
  for (const OpDesc& op : ops) {
    const std::string& out = program.fetches.emplace_back(op.outputs.begin()->second[0]);
    program.blocks[0].vars[out] = {.name = out};
  }
  program.blocks[0].ops = std::move(ops);
  return program;
}

TEST(ForPaddle, SizesAreSavedInTheDTypeThatPaddleTakes) {
  const Program program = ProgramWith(
      {{.name = "x", .shape = {1, 1, 1, 1}},
       {.name = "long", .dtype = DType::kInt64, .shape = {1}},
       {.name = "short", .dtype = DType::kInt32, .shape = {1}}},
      {{"nearest_interp_v2", {{"X", {"x"}}, {"SizeTensor", {"short", "long"}}}, {{"Out", {"a"}}}},
       {"sequence_mask", {{"X", {"short"}}, {"MaxLenTensor", {"long"}}}, {{"Y", {"b"}}}},
       {"sequence_unpad", {{"X", {"x"}}, {"Length", {"short"}}}, {{"Out", {"c"}}}},
       {"range",
        {{"Start", {"short"}}, {"End", {"long"}}, {"Step", {"short"}}},
        {{"Out", {"d"}}}}});
  const TempFolder folder;
  ASSERT_OK(SaveProgram(folder / "once", program));
  const Program saved = Must(LoadProgram(folder / "once"));
  EXPECT_EQ(DTypesIn(saved, "nearest_interp_v2", "SizeTensor"), std::vector(2, DType::kInt32));
  EXPECT_EQ(DTypesIn(saved, "sequence_mask", "MaxLenTensor"), std::vector{DType::kInt32});
  EXPECT_EQ(DTypesIn(saved, "sequence_unpad", "Length"), std::vector{DType::kInt64});
  EXPECT_EQ(DTypesIn(saved, "range", "End"), std::vector{DType::kInt32});

  Scope scope;
  const TensorMap feeds = {{"x", Dense({1, 1, 1, 1}, {7})},
                           {"long", Vector<int64_t>({3})},
                           {"short", Vector<int32_t>({1})}};
  const std::vector<Tensor> before = Must(RunOnce(program, scope, feeds));
  const std::vector<Tensor> after = Must(RunOnce(saved, scope, feeds));
  EXPECT_TRUE(Near(after[0], Dense({1, 1, 1, 3}, {7, 7, 7})));
  for (size_t i = 0; i < before.size(); ++i) EXPECT_TRUE(Near(after[i], before[i])) << i;

  ASSERT_OK(SaveProgram(folder / "twice", saved));
  EXPECT_EQ(ReadWholeFile(folder / "twice.pdmodel"), ReadWholeFile(folder / "once.pdmodel"));
}

TEST(ForPaddle, APaddedWeightNeedsNoDeclaredShape) {
  Program program = ProgramWith(
      {{.name = "x", .shape = {kUnknown, 2}}, {.name = "w", .shape = {6, 7}, .persistable = true}},
      {{"fc", {{"Input", {"x"}}, {"W", {"w"}}}, {{"Out", {"y"}}}, {{"padding_weights", true}}}});
  const TempFolder folder;
  ASSERT_OK(SaveModel(folder / "m", program, {{"w", Iota({6, 7})}}));
  program.blocks[0].vars["w"].shape = {};
  ASSERT_OK(SaveProgram(folder / "bare", program));
  Model model = Must(LoadModel(folder / "bare.pdmodel", folder / "m.pdiparams"));
  EXPECT_EQ(model.program.FindVar("w")->shape, (Shape{6, 7}));
  Scope scope(std::move(model.weights));
  EXPECT_TRUE(Near(Must(RunOnce(model.program, scope, {{"x", Dense({1, 2}, {1, 1})}}))[0],
                   Dense({1, 3}, {7, 9, 11})));
}

}  // namespace
}  // namespace lode::test
