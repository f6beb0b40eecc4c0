#include "framework/op/support.h"
#include "tests/support/op_test.h"

namespace lode::test {
namespace {

Program OneOp(OpDesc op) {
  Program program;
  program.blocks[0].ops.push_back(std::move(op));
  return program;
}

TEST(Attributes, EveryOpAndAliasRefusesWhatItDoesNotList) {
  std::vector<std::string_view> types;
  for (const OpDef* def : BuiltinOps().ops) {
    if (def->traits.internal) continue;
    types.push_back(def->type);
    types.insert(types.end(), def->other_names.begin(), def->other_names.end());
  }
  for (const AliasDef& alias : BuiltinOps().aliases) types.push_back(alias.type);
  for (const std::string_view name : types) {
    const std::string type(name);
    SCOPED_TRACE(type);
    EXPECT_ERROR(CheckOpsSupported(OneOp({type, {}, {}, {{"novel", false}}})), "attribute 'novel'");
    EXPECT_ERROR(CheckOpsSupported(OneOp({type, {{"Novel", {"x"}}}})), "the input Novel");
    EXPECT_ERROR(CheckOpsSupported(OneOp({type, {}, {}, {{"Scale_out", 0.5F}}})), "'Scale_out'");
    const AttrMap harmless = {{"novel", ""},
                              {"Scale_out", 1.0F},
                              {"use_mkldnn", true},
                              {"op_namescope", "/a"},
                              {"X0_threshold", 2.5F}};
    ASSERT_OK(CheckOpsSupported(OneOp({type, {{"Novel", {}}}, {}, harmless})));
  }
}

TEST(Attributes, OnesThatChangeTheResultAreRefusedByName) {
  const std::pair<const char*, Attribute> refused[] = {
      {"mkldnn_data_type", "int8"}, {"force_fp32_output", true},
      {"fuse_activation", "relu"},  {"fused_reshape_Out", std::vector<int32_t>{2, 1}},
      {"fused_output_scale", 2.0F}, {"Scale_weights", std::vector<float>{1, 3}},
      {"fuse_relu", true},          {"use_addto", true}};
  for (const auto& [name, value] : refused) {
    OpTest("tanh").Input("X", Vector({1, 2})).Attr(name, value).ExpectError(Cat("'", name, "'"));
  }
  OpTest("reduce_max")
      .Input("X", Vector({1}))
      .Attr("out_dtype", DType::kInt32)
      .ExpectError("out_dtype");
}

TEST(Attributes, EachRefusalIsListedOnceWithItsBlock) {
  const OpDesc op = {"relu", {}, {}, {{"novel", 1}}};
  Program program;
  program.blocks.push_back({.parent = 0, .ops = {op, op, {"exp", {{"Extra", {"x"}}}}}});
  EXPECT_EQ(FindUnsupported(program).uses,
            (std::vector<std::string>{
                "block 1, op 0, relu: attribute 'novel' is '1', which Lode does not implement",
                "block 1, op 2, exp: Lode does not implement the input Extra"}));
}

}  // namespace
}  // namespace lode::test
