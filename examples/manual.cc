// The manual's C++ examples that no other program holds. A test checks that the pages quote them
// exactly, and runs this in a folder where `make demo` has run.
#include <iostream>

#include "lode/lode.h"

namespace {

namespace nn = lode::nn;
namespace ops = lode::ops;
namespace opt = lode::optimizer;

absl::Status RunSavedModel() {
  LODE_ASSIGN_OR_RETURN(lode::Model model, lode::LoadModel("build/demo/classifier"));
  LODE_ASSIGN_OR_RETURN(const lode::Plan plan, lode::Plan::Compile(model.program, {.threads = 1}));
  lode::Scope scope(std::move(model.weights));

  LODE_ASSIGN_OR_RETURN(const lode::Tensor words,
                        lode::Tensor::FromSequences<int64_t>({{40, 17, 2}}));
  LODE_ASSIGN_OR_RETURN(const auto outputs, plan.Run(scope, {{"words", words}}));
  LODE_REQUIRE(outputs[0].values<float>()[1] > 0.5, "the demo's model dislikes a good thing");
  return absl::OkStatus();
}

absl::Status CopyModel() {
  LODE_ASSIGN_OR_RETURN(const lode::Model model, lode::LoadModel("build/demo/classifier"));
  LODE_RETURN_IF_ERROR(lode::SaveModel("out/inference", model.program, model.weights));
  return lode::LoadModel("out").status();
}

absl::Status GuardByPattern() {
  LODE_ASSIGN_OR_RETURN(const lode::Program program, lode::LoadProgram("build/demo/classifier"));
  const lode::CompileOptions options = {
      .place = lode::CUDAPlace(0), .guards = {{"sequence_*", "cpu"}}, .assume_gpus = 1};
  LODE_ASSIGN_OR_RETURN(const lode::Plan plan, lode::Plan::Compile(program, options));
  LODE_REQUIRE(plan.uses_gpu(), "the plan left the GPU idle");
  return absl::OkStatus();
}

absl::Status Resume(const lode::Program& program, lode::Scope& scope) {
  LODE_RETURN_IF_ERROR(lode::SaveCheckpoint("run/model", program, scope, {{"batch", "120"}}));

  // In a new process. Building the program again serves as well.
  LODE_ASSIGN_OR_RETURN(const lode::Program saved, lode::LoadProgram("run/model"));
  LODE_ASSIGN_OR_RETURN(const auto loaded, lode::LoadCheckpoint("run/model", saved, scope));
  LODE_REQUIRE(loaded.notes.at("batch") == "120", "the note changed");
  return absl::OkStatus();
}

absl::Status TrainAndResume() {
  lode::ProgramBuilder builder;
  const lode::Var loss = ops::Mean(builder.Parameter({4, 2}, lode::DType::kFloat32, {"table"}));
  const lode::Var rate = lode::lr::Cosine(lode::lr::CountSteps(builder), 1e-3, 5000);
  opt::Minimize(loss, {.rule = opt::AdamW{.adam = {.lazy_mode = true}},
                       .learning_rate = rate,
                       .clip = opt::ClipByGlobalNorm{5},
                       .overrides = {{"table", {.rate_factor = 10}}}});
  LODE_ASSIGN_OR_RETURN(const lode::Program program, builder.Build({loss}));
  lode::Scope scope;
  LODE_RETURN_IF_ERROR(lode::RunOnce(builder.startup(), scope).status());
  LODE_RETURN_IF_ERROR(lode::RunOnce(program, scope).status());
  return Resume(program, scope);
}

absl::Status Loop() {
  lode::ProgramBuilder builder;
  const lode::Var counter =
      builder.Parameter({1}, lode::DType::kInt64, {.initializer = lode::Initializer::Constant(0)});
  const lode::Var limit = counter + 3;
  const lode::Var state = builder.Parameter({2, 8});
  lode::TensorArray steps(builder, {-1, 8});
  const lode::Vars last =
      lode::While([&](const lode::Vars& v) { return ops::LessThan(v[0], limit); },
                  [&](const lode::Vars& v) -> lode::Vars {
                    steps.Append(v[1]);
                    return {ops::Increment(v[0]), ops::Tanh(nn::Linear(v[1], 8))};
                  },
                  {counter, state});
  const lode::Var history = steps.Stack();
  LODE_ASSIGN_OR_RETURN(const lode::Program program, builder.Build({history, last[1]}));
  lode::Scope scope;
  LODE_RETURN_IF_ERROR(lode::RunOnce(builder.startup(), scope).status());
  LODE_ASSIGN_OR_RETURN(const auto outputs, lode::RunOnce(program, scope));
  LODE_REQUIRE(outputs[0].shape() == lode::Shape({3, 2, 8}), "the loop gave ", outputs[0]);
  return absl::OkStatus();
}

}  // namespace

int main() {
  for (const auto example : {RunSavedModel, CopyModel, GuardByPattern, TrainAndResume, Loop}) {
    if (const absl::Status status = example(); !status.ok()) {
      std::cerr << status.message() << '\n';
      return 1;
    }
  }
}
