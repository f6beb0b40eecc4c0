#include "framework/base/parallel.h"
#include "framework/op/kernel.h"
#include "ops/application/op_library.h"
#include "ops/autodiff/backward.h"
#include "ops/ops.h"
#include "tests/support/programs.h"

namespace lode::test {
namespace {

OpDefinition Repeated(const std::string& type) {
  return {.type = type,
          .inputs = {{"X", {DType::kFloat32, DType::kFloat16}}},
          .attrs = {{"times", 2}},
          .infer =
              [](const KernelCall& call) {
                call.outputs[0]->ShapeLike(*call.inputs[0]);
                return absl::OkStatus();
              },
          .run =
              [](const KernelCall& call) {
                ParallelFor(call.inputs[0]->numel(), [&](int64_t i) {
                  call.outputs[0]->as<float>()[i] =
                      call.inputs[0]->as<float>()[i] * call.attr("times").ints[0];
                });
                return absl::OkStatus();
              }};
}

TEST(RegisterOp, GivesAnOpLikeAnyOther) {
  EXPECT_OK(RegisterOp(Repeated("repeated")));
  ProgramBuilder b;
  const Var x = b.Input("x", {-1});
  Runnable model(b, {b.AppendOp("repeated", {{"X", {x}}})[0][0],
                     ops::Relu(b.AppendOp("repeated", {{"X", {x}}}, {{"times", -3}})[0][0])});
  EXPECT_TRUE(AllNear(model.Run({{"x", Vector({1, -2})}}), {Vector({2, -4}), Vector({0, 6})}));
  b.AppendOp("repeated", {{"X", {x}}}, {{"times", "twice"}});
  EXPECT_ERROR(b.status(), "attribute 'times' is 'twice', but must be of the same kind");
}

TEST(RegisterOp, RefusesABadDefinition) {
  EXPECT_ERROR(RegisterOp(Repeated("relu")), "there is an op 'relu' already");
  EXPECT_ERROR(RegisterOp(Repeated("lerp")), "there is an op 'lerp' already");
  EXPECT_ERROR(RegisterOp(Repeated("two words")), "letters, digits and underscores");
  OpDefinition op = Repeated("unfinished");
  op.outputs = {"X"};
  EXPECT_ERROR(RegisterOp(op), "needs a name of its own");
  op.run = nullptr;
  EXPECT_ERROR(RegisterOp(op), "needs both `infer` and `run`");
}

TEST(RegisterOp, RefusesAGradientThatIsMissingOrDoesNotFit) {
  OpDefinition summed = Repeated("with_summed_gradient");
  summed.gradient = [](const GradientInputs& op) {
    return std::vector{ops::Mean(op.output_gradients[0])};
  };
  EXPECT_OK(RegisterOp(summed));
  EXPECT_OK(RegisterOp(Repeated("with_no_gradient")));
  for (const auto& [type, text] : {std::pair("with_summed_gradient", "no gradient that fits"),
                                   {"with_no_gradient", "it has no gradient in Lode"}}) {
    ProgramBuilder b;
    const Var w = b.Parameter({3});
    Gradients({b.AppendOp(type, {{"X", {w}}})[0][0]}, {w});
    EXPECT_ERROR(b.status(), text);
  }
}

TEST(Kernels, NeverReadOneDTypeAsAnother) {
  EXPECT_OK(RegisterOp(Repeated("allows_too_much")));
  ProgramBuilder b;
  const Var halves = ops::Cast(b.Input("x", {-1}), DType::kFloat16);
  for (const int threads : {1, 2}) {
    Runnable model(b, {b.AppendOp("allows_too_much", {{"X", {halves}}})[0][0]},
                   {.threads = threads});
    EXPECT_ERROR(model.Try({{"x", Random({64})}}), "its kernel has no code for float16");
  }
  EXPECT_THROW(VisitFloat(DType::kFloat16, [](auto) {}), std::domain_error);
  EXPECT_THROW(VisitNumber(DType::kInt8, [](auto) {}), std::domain_error);
}

}  // namespace
}  // namespace lode::test
