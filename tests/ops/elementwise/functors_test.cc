// Every dtype that a schema allows has a functor. The compiler checks only that an op has some.
#include "executor/plan.h"
#include "framework/builder/program_builder.h"
#include "framework/op/registry.h"
#include "tests/support/tensors.h"

namespace lode::test {
namespace {

TEST(Functors, ServeEveryDTypeThatTheirSchemasAllow) {
  int tried = 0;
  for (const char* relative : {"relu", "logical_not", "elementwise_add", "equal"}) {
    for (const OpDef* def : BuiltinOps().ops) {
      if (def->entry != FindOp(relative)->entry) continue;
      for (const DType dtype : {DType::kBool, DType::kInt8, DType::kUInt8, DType::kInt16,
                                DType::kInt32, DType::kInt64, DType::kFloat32, DType::kFloat64}) {
        if (!def->inputs[0].dtypes.contains(dtype)) continue;
        ProgramBuilder builder;
        const Var x = builder.Input("x", {1}, dtype);
        ProgramBuilder::Inputs inputs = {{"X", {x}}};
        if (def->InputIndex("Y") >= 0) inputs["Y"] = {x};
        const ProgramBuilder::Outputs outputs = builder.AppendOp(def->type, inputs);
        ASSERT_OK(builder.status());
        Scope scope;
        EXPECT_OK(RunOnce(Must(builder.Build(outputs[0])), scope,
                          {{"x", Converted(Vector({1}), dtype)}}, {.optimize = false})
                      .status())
            << def->type << " of " << dtype;
        ++tried;
      }
    }
  }
  EXPECT_GT(tried, 200);
}

}  // namespace
}  // namespace lode::test
