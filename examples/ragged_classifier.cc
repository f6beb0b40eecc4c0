// Builds a classifier of sentences of any length, fills in its weights, tries it and saves it.
//
//   ragged_classifier out/classifier
//   lode run out/classifier --feed words='[[3, 1, 4], [1, 5]]'
#include <iostream>

#include "lode/lode.h"

namespace {

namespace nn = lode::nn;
namespace ops = lode::ops;

constexpr int kVocabulary = 10'000;
constexpr int kWidth = 32;
constexpr int kClasses = 3;

// Gives each class's probability, in one row for each sentence.
lode::Var Classifier(lode::ProgramBuilder& builder) {
  // One id a row, and one level of LoD to say where each sentence ends. Nothing is padded.
  const lode::Var words = builder.Input("words", {-1, 1}, lode::DType::kInt64, /*lod_level=*/1);
  lode::Var vectors;
  {
    // The table stays in host memory, even when the rest runs on a GPU.
    const lode::DeviceGuard guard(builder, "cpu");
    vectors = nn::Embedding(words, kVocabulary, kWidth,
                            {.weight = {"table", lode::Initializer::Normal(0, 1)}});
  }
  const lode::Var states = nn::DynamicGru(nn::Linear(vectors, 3 * kWidth), kWidth);
  const lode::Var sentences = ops::SequencePool(states, {.pooltype = "MAX"});
  return ops::Softmax(nn::Linear(sentences, kClasses));
}

absl::Status BuildAndSave(const char* prefix) {
  // The builder keeps its first error, so only Build needs a check.
  lode::ProgramBuilder builder;
  LODE_ASSIGN_OR_RETURN(const lode::Program program, builder.Build({Classifier(builder)}));

  lode::Scope scope;
  LODE_RETURN_IF_ERROR(lode::RunOnce(builder.startup(), scope).status());

  LODE_ASSIGN_OR_RETURN(const lode::Plan plan, lode::Plan::Compile(program));
  LODE_ASSIGN_OR_RETURN(const lode::Tensor words,
                        lode::Tensor::FromSequences<int64_t>({{3, 1, 4}, {1, 5}}));
  LODE_ASSIGN_OR_RETURN(const auto outputs, plan.Run(scope, {{"words", words}}));
  std::cout << "words " << words << " gave " << outputs[0] << ':';
  for (const float probability : outputs[0].values<float>()) std::cout << ' ' << probability;
  std::cout << '\n';

  LODE_RETURN_IF_ERROR(lode::SaveModel(prefix, program, scope.tensors()));
  std::cout << "saved " << prefix << ".pdmodel and " << prefix << ".pdiparams\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: ragged_classifier PREFIX\n";
    return 2;
  }
  const absl::Status status = BuildAndSave(argv[1]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
